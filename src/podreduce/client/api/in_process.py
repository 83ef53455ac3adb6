"""`job.test()`: the real collector and merger, with no files to give and no other process."""

import io
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import accumulate, pairwise, repeat
from typing import Any

from podreduce.client.api.copying import copies_of
from podreduce.client.api.trial import Pairs
from podreduce.common.progress import Place, Progress
from podreduce.errors import FilledOutput
from podreduce.io.formats.arrow.row_type import RowType
from podreduce.io.formats.arrow.tables import is_table
from podreduce.io.formats.custom import CustomEncoder
from podreduce.io.formats.records import Batch
from podreduce.job.graph import check_functions, check_inputs
from podreduce.job.joins import FinalJoinMapper, KeyKinds
from podreduce.job.loops import Loop
from podreduce.job.mappers import Tables
from podreduce.job.packaging.memos import fresh_memos
from podreduce.job.runtime import counters, emitting, task_scope
from podreduce.job.side_inputs import SideInput, check_side_size, with_sides
from podreduce.job.step import Pair, Step
from podreduce.job.until import steps_until
from podreduce.shuffle import (
    Merger,
    Run,
    choose_boundaries,
    copied_blocks,
    encode_key,
    packed_blocks,
)
from podreduce.spec.names import step_name
from podreduce.worker.functions.map_context import MapContext
from podreduce.worker.functions.mapping import MapRun
from podreduce.worker.functions.python import collector_for

_MEMORY = 256 << 20


def run_in_process(
    steps: Sequence[Step],
    pairs: Iterable[Pair] | Mapping[str, Iterable[Pair]],
    params: Mapping[str, str],
    reducers: int,
    until: str | None = None,
) -> Pairs:
    inputs: dict[str | None, Iterable[Pair]] = (
        {**pairs} if isinstance(pairs, Mapping) else {None: pairs}  # type: ignore[dict-item]
    )
    check_functions(steps)
    inputs = {name: _checked(given) for name, given in inputs.items()}
    _check_names(steps, list(inputs))
    steps = steps_until(steps, until)
    with task_scope(params), tempfile.TemporaryDirectory() as spill_dir:
        run = _Run(steps, inputs, reducers, spill_dir)
        with emitting(run.emit):
            run.through(0, len(steps) - 1)
        result = Pairs(run.named.pop(""), counters, run.named)
        result.written = run.written.get("")
    for warning in run.warnings:
        warnings.warn(warning, stacklevel=3)
    return result


class _Run:
    def __init__(
        self,
        steps: Sequence[Step],
        inputs: Mapping[str | None, Iterable[Pair]],
        reducers: int,
        spill_dir: str,
    ) -> None:
        self._steps = steps
        self._inputs = inputs
        self._reducers = reducers
        self._spill_dir = spill_dir
        self._results: dict[int, list[Pair]] = {}  # by step
        joins = [step.map for step in steps if isinstance(step.map, FinalJoinMapper)]
        # Here, every right side is small.
        self._unneeded = {
            each for join in joins for each in (join.replies, steps[join.replies].after)
        }
        self._filled = {name for step in steps for name in step.outputs}
        self.named: dict[str, list[Pair]] = {}
        self.written: dict[str, bytes] = {}  # by output, for steps with `write`
        self.warnings: list[str] = []
        self._rounds = 0  # that are under way, one for each loop

    def emit(self, name: str, key: Any, value: Any) -> None:
        if name in self._filled:
            raise FilledOutput(name)
        self.named.setdefault(name, []).extend(_copied([(key, value)]))

    def through(self, number: int, last: int) -> None:
        while number <= last:
            if loop := self._steps[number].loop:
                self._repeat(number, loop)
                number = loop.last
            elif number not in self._unneeded:
                self._results[number] = self._pairs_of(self._steps[number])
            number += 1

    def _repeat(self, number: int, loop: Loop) -> None:
        name, self._results[number] = self._steps[number].label, self._results[loop.start]
        for finished in range(1, loop.rounds + 1):
            before = dict(counters)
            self._rounds += 1
            self.through(number + 1, loop.last)
            self._rounds -= 1
            self._results[number] = self._results[loop.end]
            counted = {n: count - before.get(n, 0) for n, count in counters.items()}
            if loop.is_over(finished, counted):
                own = {n: count for n, count in counted.items() if count or n == loop.until_zero}
                self.warnings += loop.warnings(name, finished, own)
                return
        raise loop.not_converged(name, loop.rounds, counted)

    def _pairs_of(self, step: Step) -> list[Pair]:
        sides = {name: _side(name, self._results[each]) for name, each in step.side}
        with fresh_memos(step.functions()) if sides else nullcontext(), with_sides(sides):
            made = self._mapped(step)
            if step.shuffles:
                made = _shuffled(step, made, step.reducers or self._reducers, self._spill_dir)
            pairs = _copied(made)
            for name in step.outputs if pairs else ():
                if step.write:
                    chunks = CustomEncoder(step.write, self._spill_dir).chunks(_copied(pairs))
                    self.written[name] = b"".join(chunks)
        for side in sides.values():
            side.require_unchanged()
        for name in step.outputs:  # nothing reads the last step's pairs, so they need no copy
            self.named[name] = pairs if step is self._steps[-1] and not name else _copied(pairs)
        return pairs

    def _mapped(self, step: Step) -> Iterator[Pair]:
        """Each input, and each earlier step, is one task. It gets a copy, which it may change."""
        for origin in step.origins:
            if isinstance(origin, int):
                yield from self._of_earlier_step(step, origin)
            for name, given in self._inputs.items():
                if step.reads_input(origin, name):
                    mapper, paths = step.mapper_for(name), [path for path, _ in given]
                    values = copies_of([value for _, value in given])
                    batches = [Batch(paths, values, Place("the input"))]
                    if isinstance(mapper, Tables) and not step.read:  # a value is a row or a table
                        batches = [
                            Batch(repeat(path), value if is_table(value) else [value], Place(path))
                            for path, value in zip(paths, values, strict=True)
                        ]
                    yield from MapRun(mapper, Progress(), lifter=step.lifter).pairs(batches)

    def _of_earlier_step(self, step: Step, origin: int) -> Iterator[Pair]:
        mapper, pairs, row_type = step.mapper_for(origin), self._results[origin], RowType()
        for _, block in packed_blocks(pairs if isinstance(mapper, Tables) else ()):
            row_type.note(block)
        right = (
            [_batch(self._results[mapper.right])] if isinstance(mapper, FinalJoinMapper) else None
        )
        map_context = MapContext(0, len(pairs), right, kinds=KeyKinds(), memory=_MEMORY)
        run = MapRun(
            mapper,
            Progress(),
            row_type=row_type.serialized(),
            earlier_step=step_name(self._steps[origin].label),
            lifter=step.lifter,
            map_context=map_context,
        )
        yield from run.pairs([_batch(_copied(pairs))])
        if (
            right
            and (warning := map_context.kinds.checked(step_name(step.label)))
            and not self._rounds
        ):
            self.warnings.append(warning)


def _checked(given: Iterable[Pair]) -> list[Pair]:
    pairs = list(given)
    for pair in pairs:
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise TypeError(f"job.test takes pairs such as ('a.txt', 'a line'), not {pair!r}")
    return pairs


def _check_names(steps: Sequence[Step], names: list[str | None]) -> None:
    """A test may leave out an input that it has no pairs for."""
    in_maps = (key for step in steps if isinstance(step.map, Mapping) for key in step.map)
    check_inputs(steps, [*names, *(key for key in in_maps if isinstance(key, str))])


def _copied(pairs: Iterable[Pair]) -> list[Pair]:
    return [pair for block in copied_blocks(pairs) for pair in zip(*block, strict=True)]


def _side(name: str, pairs: list[Pair]) -> SideInput:
    check_side_size(name, len(pairs), sum(len(block) for _, block in packed_blocks(pairs)))
    return SideInput(name, _copied(pairs))


def _batch(pairs: Sequence[Pair]) -> Batch:
    return Batch([key for key, _ in pairs], [value for _, value in pairs], Place("the input"))


def _shuffled(step: Step, pairs: Iterable[Pair], reducers: int, spill_dir: str) -> Iterator[Pair]:
    keys, values, boundaries = [], [], None
    for more_keys, more_values in copied_blocks(pairs):
        keys += more_keys
        values += more_values
    if step.total_order:
        positions = map(step.partition_by, keys) if step.partition_by else keys
        boundaries = choose_boundaries(((encode_key(each), 1) for each in positions), reducers)
    progress, out = Progress(), io.BytesIO()
    collector = collector_for(step, reducers, boundaries, _MEMORY, spill_dir, progress)
    collector.collect(None, keys, values)
    for start, end in pairwise(accumulate(collector.finish(out), initial=0)):
        merger = Merger(
            [Run(end - start, [out.getvalue()[start:end]].__iter__)],
            memory=_MEMORY,
            spill_dir=spill_dir,
            progress=progress,
            sorted_values=step.sort_values_by is not None,
        )
        yield from merger.reduce(step.reducer)
