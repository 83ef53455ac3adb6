"""Trying a job out: `job.preview`, and the `Pairs` that it and `job.test` return."""

import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

from podreduce.job.graph import JobDefinition
from podreduce.job.step import Pair
from podreduce.job.until import steps_until

_OUTPUT_OPTIONS = (
    "output_format",
    "compression",
    "max_file_size",
    "rows_per_file",
    "formulas",
    "overwrite",
    "overwrite_partitions",
    "partition_output_by",
)


class Pairs(list[Pair]):
    """A list of the main output's pairs, with the `counters` and the named `outputs`."""

    written: bytes | None = None  # in `job.test`, what `write` makes of them as one part

    def __init__(
        self, pairs: Iterable[Pair], counters: Mapping[str, int], outputs: Mapping[str, list[Pair]]
    ) -> None:
        super().__init__(pairs)
        self.counters = dict(counters)
        self.outputs = dict(outputs)


def previewed(job: JobDefinition, inputs: Any, options: dict[str, Any]) -> Pairs:
    from podreduce.client.api.arguments import spec_for
    from podreduce.client.api.running import run_here, stopping_on_sigterm
    from podreduce.client.resuming import Resuming

    kept = {name: value for name, value in options.items() if name not in _OUTPUT_OPTIONS}
    formats = dict.fromkeys(kept.pop("named_outputs", None) or (), "pairs") | {
        name: "pairs" if step.schema is None else "parquet"
        for step in steps_until(job.steps, options.get("until"))
        for name in step.outputs
    }
    with stopping_on_sigterm(), tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
        main = {"path": f"{folder}/main", "format": formats.pop("")}
        named = {
            name: {"path": f"{folder}/named/{name}", "format": format}
            for name, format in formats.items()
        }
        with spec_for(job, inputs, main, {**kept, "named_outputs": named}) as spec:
            result = run_here(spec, "preview", Resuming(), is_trial=True)
        outputs = {name: list(result.pairs(name)) for name in result.outputs}
        return Pairs(result.pairs(), result.counters, outputs)
