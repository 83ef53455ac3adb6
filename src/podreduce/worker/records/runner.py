"""The functions of one task: its head, and then each map that is fused to it.

They run one after another, and the pairs between two of them wait in a local file. So each has the
task's memory, counters and messages to itself, just as if it had a task of its own.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from podreduce.cache.environment import environment_for
from podreduce.cache.recording import Recording
from podreduce.cache.slots import CacheSlot
from podreduce.io.formats.readers import READERS
from podreduce.io.formats.records import Batch, Source
from podreduce.job import runtime
from podreduce.job.graph import with_writers
from podreduce.job.joins import KeyKinds
from podreduce.job.packaging.loading import load_steps
from podreduce.job.packaging.memos import clear_caches
from podreduce.job.runtime import emitting
from podreduce.job.side_inputs import SideInput, with_sides
from podreduce.job.step import Pair, Step
from podreduce.job.used_columns import used_columns
from podreduce.spec.names import owner_name, task_name
from podreduce.spec.protocol import Report
from podreduce.workdir.counters import Counters
from podreduce.workdir.manifest import Manifest, MapEntry, PairRange
from podreduce.workdir.plan import Action
from podreduce.workdir.receipts import Receipt
from podreduce.worker.code import freezing
from podreduce.worker.context import Context
from podreduce.worker.functions.choice import Program, program_for
from podreduce.worker.functions.position import MapPosition
from podreduce.worker.functions.skipping import Skipper
from podreduce.worker.records.named_outputs import NamedOutputs
from podreduce.worker.records.pairs import LocalPairs, read_ranges
from podreduce.worker.records.writer import Results

_NO_ENTRY = MapEntry(0)


class TaskRunner:
    """Use it inside the task's scope."""

    def __init__(self, context: Context, manifest: Manifest, head: Action, slot: CacheSlot) -> None:
        self._context = context
        self._manifest = manifest
        self._graph = manifest.graph
        self._head, self._position = head, slot.position
        environment = environment_for(context.workdir, manifest.plan)
        freezing.thaw(context, manifest.plan.code)
        self._recording = Recording(context, environment)
        freezing.activate(context)
        with self._recording.loading():
            entry = manifest.plan.code.entry
            steps = load_steps(entry, context.code_folder) if entry else [Step(outputs=("",))]
        self._steps = with_writers(steps, manifest.plan.outputs)
        self._results = Results(context, manifest, self._steps, head, slot)
        self._files_before = _files_in(context.code_folder)
        self._held: dict[int, LocalPairs] = {}  # by step, for the maps that are still to run
        self._seconds: dict[str, float] = {}
        self.skipper = Skipper(context, manifest.counters)
        self._sides: dict[int, SideInput] = {}

    def run(self, run_head: Callable[[], None]) -> Report:
        """`run_head` calls `map` or `reduce`."""
        context = self._context
        with self._recording.running():
            # They are read first, so that the sort buffers are sized by what is left.
            for step, ranges in self._manifest.briefing.sides.items():
                name = next(self._graph.as_side_input(step))
                self._sides[step] = SideInput(name, self._pairs_in(ranges))
            run_head()
            self._run_fused()
        for side in self._sides.values():
            side.require_unchanged()
        context.counters.add(Counters(user=dict(runtime.counters)))
        uses = self._recording.uses
        receipt = Receipt(
            counters=context.counters, seconds=self._seconds, edge=self._head.edge, uses=uses
        )
        return self._results.issue_receipt(receipt)

    def _pairs_in(self, ranges: Iterable[PairRange]) -> Iterator[Pair]:
        for keys, values, _ in self._context.progress.ticking(read_ranges(self._context, ranges)):
            yield from zip(keys, values, strict=True)

    def used_columns(self, action: Action, source: Source) -> list[str] | None:
        """None if the map gets whole rows."""
        step = self._steps[action.step]
        if self._context.needs_whole_rows or step.read or not READERS[source.format].has_columns:
            return None
        return used_columns(step.mapper_for(source.name))

    def map(
        self,
        action: Action,
        batches: Iterable[Batch],
        source: Source | None = None,
        entry: MapEntry = _NO_ENTRY,
    ) -> None:
        with self._running(action, entry) as program:
            if self._graph.gives_pairs(action):
                self._give(action, program.map_only(batches, source), entry.before)
            else:
                origin = source.name if source else self._graph.origin_name(action)
                self._results.write_partitions(action, program.collect(batches, source), origin)
            self._context.count("input_records", program.records_mapped)

    def reduce(self, action: Action, pairs_of: Callable[[Program], Iterable[Pair]]) -> None:
        with self._running(action) as program:
            self._give(action, pairs_of(program))

    def _run_fused(self) -> None:
        context, fused = self._context, self._manifest.stage.fused
        sides = self._graph.steps[self._head.step].side
        for position, action in enumerate(fused):
            if sides != (sides := self._graph.steps[action.step].side):
                clear_caches()
            origin = self._graph.edge(action).step
            assert origin is not None
            is_last = all(self._graph.edge(each).step != origin for each in fused[position + 1 :])
            pairs = self._held.pop(origin) if is_last else self._held[origin]
            context.function = self._graph.function(action)
            context.progress.enter_fused(context.function)
            context.count("input_bytes", pairs.size)
            self.map(action, pairs.batches())
        context.progress.enter_fused("")

    @contextmanager
    def _running(self, action: Action, entry: MapEntry = _NO_ENTRY) -> Iterator[Program]:
        context, manifest, began = self._context, self._manifest, time.monotonic()
        context.count("skipped", 0)
        named = NamedOutputs(context, manifest)
        sides = {name: self._sides[s] for name, s in self._graph.steps[action.step].side.items()}
        right = manifest.briefing.rights.get(action.step)
        around = MapPosition(
            entry.before,
            entry.total,
            None if right is None else context.progress.ticking(read_ranges(context, right)),
            self._pairs_in(entry.replies),
            KeyKinds(),
            self._position,
        )
        with with_sides(sides), emitting(named.emit):
            yield program_for(context, manifest, self._steps, action, self.skipper, around)
        if around.kinds != KeyKinds():
            context.counters.key_kinds[owner_name(self._graph.label(action))] = around.kinds
        context.progress.leave()
        context.subject = lambda: None  # or it would keep the function's buffers alive
        for name, pairs in named.emitted():
            self._results.write_emitted(action, name, pairs)
            self._recording.note("output", name)
        before, self._files_before = self._files_before, _files_in(context.code_folder)
        if left := sorted(self._files_before - before):
            context.count("files_left", len(left), left[0])
        seconds = self._seconds.get(context.function, 0) + time.monotonic() - began
        self._seconds[context.function] = round(seconds, 3)

    def _give(self, action: Action, pairs: Iterable[Pair], before: int = 0) -> None:
        graph, index = self._graph, self._context.assignment.index
        is_read = any(graph.edge(each).step == action.step for each in self._manifest.stage.fused)
        maker = task_name(action.kind, graph.label(action), index)
        if held := self._results.write_pairs(action.step, pairs, maker, is_read, before):
            self._held[action.step] = held


def _files_in(folder: Path) -> set[str]:
    """Hidden files and bytecode are left out: libraries keep their caches there."""
    found: set[str] = set()
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        inner = os.path.relpath(parent, folder)
        found.update(os.path.normpath(f"{inner}/{name}") for name in names if name[0] != ".")
    return found
