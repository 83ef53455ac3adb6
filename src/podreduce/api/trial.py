"""What `job.test` and `job.preview` return."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from podreduce.formats.arrow.tables import PairsAndTables
from podreduce.model.step import Pair, Step
from podreduce.outputs.reading import read_pairs
from podreduce.outputs.result import Result
from podreduce.outputs.success import read_result
from podreduce.store import Router

_OF_THE_OUTPUT = (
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
    """The main output's pairs. `outputs` has those of each named output."""

    written: bytes | None = None  # in `job.test`, what `write` makes of them as one part

    def __init__(
        self, pairs: Iterable[Pair], counters: Mapping[str, int], outputs: Mapping[str, list[Pair]]
    ) -> None:
        super().__init__(pairs)
        self.counters = dict(counters)
        self.outputs = dict(outputs)


def previewed(
    run: Callable[..., Result], steps: Sequence[Step], inputs: Any, options: dict[str, Any]
) -> Pairs:
    kept = {name: value for name, value in options.items() if name not in _OF_THE_OUTPUT}
    formats = dict.fromkeys(kept.pop("named_outputs", ()), "pairs") | {
        name: "pairs" if step.schema is None else "parquet"
        for step in steps
        for name in step.outputs
    }
    with tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
        main = {"path": f"{folder}/main", "format": formats.pop("")}
        named = {
            name: {"path": f"{folder}/named/{name}", "format": format}
            for name, format in formats.items()
        }
        result = run(inputs, main, named_outputs=named, **kept)
        outputs = {name: _pairs_in(path) for name, path in result.outputs.items()}
        return Pairs(_pairs_in(result.output), result.counters, outputs)


def _pairs_in(folder: str) -> list[Pair]:
    pairs: list[Pair] = []
    for part in read_result(Router(), folder).parts:
        if part.endswith(".parquet"):
            import pyarrow.parquet as pq

            pairs += PairsAndTables([pq.ParquetFile(part).read()])
        else:
            pairs += read_pairs(part)
    return pairs
