"""What `job.test` and `job.preview` return."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from podreduce.formats.arrow.tables import PairsAndTables
from podreduce.model.step import Pair
from podreduce.outputs.reading import read_pairs
from podreduce.outputs.result import Result
from podreduce.outputs.success import read_result
from podreduce.store import Router

_OF_THE_OUTPUT = (
    "output_format",
    "compression",
    "max_file_size",
    "overwrite",
    "overwrite_partitions",
    "partition_output_by",
)


class Pairs(list[Pair]):
    """The main output's pairs. `outputs` has those of each named output."""

    def __init__(
        self, pairs: Iterable[Pair], counters: Mapping[str, int], outputs: Mapping[str, list[Pair]]
    ) -> None:
        super().__init__(pairs)
        self.counters = dict(counters)
        self.outputs = dict(outputs)


def previewed(
    run: Callable[..., Result], schema: Any, inputs: Any, options: dict[str, Any]
) -> Pairs:
    kept = {name: value for name, value in options.items() if name not in _OF_THE_OUTPUT}
    with tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
        named = {
            name: {"path": f"{folder}/named/{name}", "format": "pairs"}
            for name in kept.pop("named_outputs", ())
        }
        main = {"path": f"{folder}/main", "format": "pairs" if schema is None else "parquet"}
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
