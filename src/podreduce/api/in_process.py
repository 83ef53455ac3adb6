"""`job.test()`: the real collector and merger, with no files to give and no other process."""

import io
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise, repeat
from typing import Any

from podreduce.api.trial import Pairs
from podreduce.calling.mapping import MapRun
from podreduce.calling.python import without_emit
from podreduce.formats.arrow.tables import is_table
from podreduce.formats.records import Batch
from podreduce.model.context import counters, emitting, task_scope
from podreduce.model.mappers import Tables
from podreduce.model.step import Pair, Step
from podreduce.progress import Place, Progress
from podreduce.shuffle import (
    Collector,
    Merger,
    Run,
    choose_boundaries,
    copied_blocks,
    encode_key,
)
from podreduce.worker.explain import empty_passes

_MEMORY = 256 << 20


def run_in_process(
    steps: Sequence[Step],
    pairs: Iterable[Pair] | Mapping[str, Iterable[Pair]],
    params: Mapping[str, str],
    reducers: int,
) -> Pairs:
    inputs: dict[str | None, Iterable[Pair]] = (
        {**pairs} if isinstance(pairs, Mapping) else {None: pairs}  # type: ignore[dict-item]
    )
    for step in steps:
        step.check_signatures()
    output: list[Pair] = []
    named: dict[str, list[Pair]] = {}

    def emit(name: str, key: Any, value: Any) -> None:
        named.setdefault(name, []).extend(_copied([(key, value)]))

    with task_scope(params), emitting(emit), tempfile.TemporaryDirectory() as spill_dir:
        for step in steps:
            output = _copied(_mapped(step, inputs, is_first=step is steps[0] and not step.read))
            if step.shuffles:
                output = _copied(_shuffled(step, output, step.reducers or reducers, spill_dir))
            inputs = {None: output}
        result = Pairs(output, counters, named)
    for warning in empty_passes():
        warnings.warn(warning, stacklevel=3)
    return result


def _copied(pairs: Iterable[Pair]) -> list[Pair]:
    return [pair for block in copied_blocks(pairs) for pair in zip(*block, strict=True)]


def _mapped(
    step: Step, inputs: Mapping[str | None, Iterable[Pair]], is_first: bool
) -> Iterator[Pair]:
    """Each input is one task."""
    for name, given in inputs.items():
        mapper, pairs = step.mapper_for(name), list(given)
        for pair in pairs:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise TypeError(f"job.test takes pairs such as ('a.txt', 'a line'), not {pair!r}")
        batches = [
            Batch([key for key, _ in pairs], [value for _, value in pairs], Place("the input"))
        ]
        if is_first and isinstance(mapper, Tables):  # each value is a row of a file, or a table
            batches = [
                Batch(repeat(path), value if is_table(value) else [value], Place(path))
                for path, value in pairs
            ]
        yield from MapRun(mapper, Progress()).pairs(batches)


def _shuffled(step: Step, pairs: list[Pair], reducers: int, spill_dir: str) -> Iterator[Pair]:
    keys, boundaries = [key for key, _ in pairs], None
    if step.total_order:
        positions = map(step.partition_by, keys) if step.partition_by else keys
        boundaries = choose_boundaries(((encode_key(each), 1) for each in positions), reducers)
    progress, out = Progress(), io.BytesIO()
    collector = Collector(
        reducers=reducers,
        memory=_MEMORY,
        spill_dir=spill_dir,
        progress=progress,
        combine=without_emit(step.combiner, spill_dir),
        sort_values_by=step.sort_values_by,
        partition_by=step.partition_by,
        boundaries=boundaries,
    )
    collector.collect(None, keys, [value for _, value in pairs])
    for start, end in pairwise(accumulate(collector.finish(out), initial=0)):
        merger = Merger(
            [Run(end - start, [out.getvalue()[start:end]].__iter__)],
            memory=_MEMORY,
            spill_dir=spill_dir,
            progress=progress,
            sorted_values=step.sort_values_by is not None,
        )
        yield from merger.reduce(step.reduce)
