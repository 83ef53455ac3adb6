"""`job.test()`: the real collector and merger, with no files to give and no other process."""

import io
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

from podreduce.model.context import task_scope
from podreduce.model.step import Pair, Step
from podreduce.progress import Progress
from podreduce.shuffle import (
    Collector,
    Merger,
    Run,
    checked_pairs,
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
) -> list[Pair]:
    inputs: dict[str | None, Iterable[Pair]] = (
        {**pairs} if isinstance(pairs, Mapping) else {None: pairs}  # type: ignore[dict-item]
    )
    output: list[Pair] = []
    with task_scope(params), tempfile.TemporaryDirectory() as spill_dir:
        for step in steps:
            output = _copied(_mapped(step, inputs))
            if step.shuffles:
                output = _copied(_shuffled(step, output, step.reducers or reducers, spill_dir))
            inputs = {None: output}
    for warning in empty_passes():
        warnings.warn(warning, stacklevel=3)
    return output


def _copied(pairs: Iterable[Pair]) -> list[Pair]:
    return [pair for block in copied_blocks(pairs) for pair in zip(*block, strict=True)]


def _mapped(step: Step, inputs: Mapping[str | None, Iterable[Pair]]) -> Iterator[Pair]:
    for name, pairs in inputs.items():
        mapper = step.mapper_for(name)
        for pair in pairs:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise TypeError(f"job.test takes pairs such as ('a.txt', 'a line'), not {pair!r}")
            yield from checked_pairs(mapper(*pair), "map") if mapper else [pair]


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
        combine=step.combiner,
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
