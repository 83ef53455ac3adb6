"""`job.test()`: the real collector and merger, with no files to give and no other process."""

import copy
import io
import tempfile
from collections.abc import Iterable, Mapping, Sequence

from podreduce.model.context import task_scope
from podreduce.model.step import Mapper, Pair, Step
from podreduce.progress import Progress
from podreduce.shuffle import Collector, Merger, Run, checked_pairs

_MEMORY = 256 << 20


def run_in_process(
    steps: Sequence[Step],
    pairs: Iterable[Pair] | Mapping[str, Iterable[Pair]],
    params: Mapping[str, str],
) -> list[Pair]:
    inputs: dict[str | None, Iterable[Pair]] = (
        {**pairs} if isinstance(pairs, Mapping) else {None: pairs}  # type: ignore[dict-item]
    )
    output: list[Pair] = []
    with task_scope(params), tempfile.TemporaryDirectory() as spill_dir:
        for step in steps:
            mapped = [(step.mapper_for(name), _listed(given)) for name, given in inputs.items()]
            result = _shuffle(step, mapped, spill_dir) if step.shuffles else _map_only(mapped)
            output = [copy.deepcopy((key, value)) for key, value in result]
            inputs = {None: output}
    return output


def _listed(given: Iterable[Pair]) -> list[Pair]:
    pairs = list(given)
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(f"job.test takes pairs such as ('a.txt', 'a line'), not {pair!r}")
    return pairs


def _map_only(inputs: list[tuple[Mapper | None, list[Pair]]]) -> Iterable[Pair]:
    for mapper, pairs in inputs:
        for pair in pairs:
            yield from checked_pairs(mapper(*pair), "map") if mapper else [pair]


def _shuffle(
    step: Step, inputs: list[tuple[Mapper | None, list[Pair]]], spill_dir: str
) -> Iterable[Pair]:
    progress, partition = Progress(), io.BytesIO()
    collector = Collector(
        reducers=1,
        memory=_MEMORY,
        spill_dir=spill_dir,
        progress=progress,
        combine=step.combiner,
        sort_values_by=step.sort_values_by,
        partition_by=step.partition_by,
    )
    for mapper, pairs in inputs:
        collector.collect(mapper, [key for key, _ in pairs], [value for _, value in pairs])
    (size,) = collector.finish(partition)
    merger = Merger(
        [Run(size, lambda: iter([partition.getvalue()]))] if size else [],
        memory=_MEMORY,
        spill_dir=spill_dir,
        progress=progress,
        sorted_values=step.sort_values_by is not None,
    )
    return merger.reduce(step.reduce)
