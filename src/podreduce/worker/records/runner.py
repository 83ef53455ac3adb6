"""Running the functions of one task: its head, and then each map that is fused to it.

Each function takes its records from a reader and hands its pairs to the task's writer. They run one
after another, and the pairs between two of them wait in a local file. So each has the task's
memory, counters and messages to itself, just as if it had a task of its own.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from podreduce.cache.environment import environment_for
from podreduce.cache.recording import Recording
from podreduce.common import tracer
from podreduce.job import runtime
from podreduce.job.graph import with_writers
from podreduce.job.joins import KeyKinds
from podreduce.job.packaging.memos import clear_caches
from podreduce.job.side_inputs import SideInput, with_sides
from podreduce.job.step import Origin, Pair
from podreduce.job.streaming import Streaming
from podreduce.spec.names import owner_name
from podreduce.spec.protocol import Report
from podreduce.workdir.counters import Counters, FunctionCounters, of_a_finished_task
from podreduce.workdir.journals import Span
from podreduce.workdir.manifest import MapEntry
from podreduce.workdir.plan import Action, FrozenCode
from podreduce.workdir.receipts import Receipt
from podreduce.worker.code import freezing
from podreduce.worker.code.loading import load_job
from podreduce.worker.context import TaskContext
from podreduce.worker.functions.map_context import MapContext
from podreduce.worker.functions.program import Program, Records
from podreduce.worker.functions.python import PythonProgram
from podreduce.worker.functions.skipping import Skipper
from podreduce.worker.journal.wrappers import JournalledCalls
from podreduce.worker.records.inputs import read_input
from podreduce.worker.records.journals import TaskJournals
from podreduce.worker.records.named_outputs import NamedOutputs
from podreduce.worker.records.pairs import LocalPairs, read_pairs, read_ranges
from podreduce.worker.records.partitions import read_partition
from podreduce.worker.records.position import RecordPosition
from podreduce.worker.records.task import Task
from podreduce.worker.records.writer import LocalWriter, Part, TaskWriter
from podreduce.worker.sharing.estimates import RecordCount

_NO_ENTRY = MapEntry(0)


class _Function(NamedTuple):
    """One of the task's functions while it runs."""

    action: Action
    program: Program
    counters: FunctionCounters
    skipper: Skipper
    records: RecordCount
    position: RecordPosition


class TaskRunner:
    """Loads the job's code, and runs one task of it. Use it inside `task_scope`."""

    def __init__(self, context: TaskContext, task: Task, head: Action) -> None:
        workdir, plan = context.workdir, task.manifest.plan
        self._context, self._workdir = context, workdir
        self._task, self._manifest, self._graph = task, task.manifest, task.manifest.graph
        self._head = head
        began, environment = time.monotonic(), environment_for(workdir, plan)
        freezing.thaw(workdir, plan.code)
        self._recording = Recording(workdir, environment, plan.mounts, bool(plan.cache))
        self._journals = TaskJournals(context, task.manifest, self._recording, began)
        freezing.activate(workdir)
        context.sampler.roots += _roots_of(plan.code, workdir.local.code)
        with self._recording.loading():
            steps = load_job(plan.code, workdir.local.code)
        self._steps = with_writers(steps, plan.outputs)
        self._counters = Counters()
        writer = LocalWriter if workdir.assignment.is_sharing else TaskWriter
        self._writer = writer(context, task, self._steps, head, self._counters)
        self._files_before = _files_in(workdir.local.code)
        self._sides: dict[int, SideInput] = {}  # by the step that has made each
        self._held: dict[int, LocalPairs] = {}  # by step, for the fused maps that are still to run
        self._seconds: dict[str, float] = {}

    def run_map(self, entry: MapEntry) -> Report:
        self._journals.span = entry.span
        if self._manifest.stage.runs_beside:  # the task is named after another step
            self._workdir.progress.enter_fused(self._graph.function(self._head))
        with self._recording.running():
            self._read_side_inputs()
            with self._running(self._head, entry) as function:
                self._map(function, self._records_of(function, entry), entry.before)
            self._run_fused()
        return self._finish()

    def run_reduce(self) -> Report:
        """If the step writes an output, each of the task's partitions gives a part of its own."""
        stage, size = self._manifest.stage, self._manifest.input.largest_input
        partitions = stage.partitions_of(self._task.position)
        with self._recording.running():
            self._read_side_inputs()
            if self._graph.steps[stage.step].outputs:
                for partition in partitions:
                    self._writer.part = Part(partition, stage.reducers[stage.step])
                    self._reduce(range(partition, partition + 1), size // len(partitions))
            else:
                self._reduce(partitions, size)
            self._run_fused()
        return self._finish()

    def _reduce(self, partitions: range, size: int) -> None:
        stage = self._manifest.stage
        self._journals.span = Span(partitions.start, partitions.stop, stage.reducers[stage.step])
        with self._running(self._head) as function:
            function.records.input_bytes, function.position.size = size, len(partitions)
            self._held |= self._writer.write_pairs(self._head, self._reduced(function, partitions))

    def _read_side_inputs(self) -> None:
        """They are read first, so that the sort buffers are sized by the memory that is left."""
        for step, ranges in self._manifest.input.sides.items():
            name = next(self._graph.as_side_input(step))
            self._sides[step] = SideInput(name, read_pairs(self._workdir, ranges))

    def _records_of(self, function: _Function, entry: MapEntry) -> Records:
        action, _, counters, skipper, count, position = function
        if shard := entry.shard:
            step, source = self._steps[action.step], self._graph.edge(action).sources[shard.input]
            return read_input(
                self._context, step, source, shard, counters, skipper, count, position
            )
        count.exact = sum(each.count for each in entry.ranges)
        counters.add("input_bytes", sum(sum(each.segment_sizes) for each in entry.ranges))
        return Records(read_ranges(self._workdir, entry.ranges))

    def _map(self, function: _Function, records: Records, before: int = 0) -> None:
        action, program, counters, *_ = function
        if self._graph.gives_pairs(action):
            self._held |= self._writer.write_pairs(action, program.map_only(records), before)
        else:
            origin = records.source.name if records.source else self._graph.origin_name(action)
            self._writer.write_partitions(action, program.collect(records), origin)
        counters.add("input_records", program.records_mapped)

    def _reduced(self, function: _Function, partitions: range) -> Iterator[Pair]:
        context, manifest = self._context, self._manifest
        for partition in partitions:
            with read_partition(
                context, manifest, partition, function.counters, function.position
            ) as merger:
                yield from function.program.reduce(merger, partition)

    def _run_fused(self) -> None:
        graph, fused, progress = self._graph, self._manifest.stage.fused, self._workdir.progress
        sides = graph.steps[self._head.step].side
        for position, action in enumerate(fused):
            if sides != (sides := graph.steps[action.step].side):
                clear_caches()
            origin = graph.edge(action).step
            assert origin is not None
            is_last = all(graph.edge(each).step != origin for each in fused[position + 1 :])
            pairs = self._held.pop(origin) if is_last else self._held[origin]
            progress.enter_fused(graph.function(action))
            with self._running(action) as function:
                function.counters.add("input_bytes", pairs.size)
                function.records.exact = sum(segment.pairs for segment in pairs.segments)
                self._map(function, Records(pairs.batches()))
        progress.enter_fused("")

    @contextmanager
    def _running(self, action: Action, entry: MapEntry = _NO_ENTRY) -> Iterator[_Function]:
        """Gives a function its side inputs and `mr.emit`, and afterwards stores what it emitted."""
        workdir, manifest, began = self._workdir, self._manifest, time.monotonic()
        counters = FunctionCounters(self._counters, name := self._graph.function(action))
        counters.add("skipped", 0)
        skipper = Skipper(self._context, counters, manifest.counters.skips)
        named, given = NamedOutputs(workdir, manifest.plan), self._map_context(action, entry)
        sides = {n: self._sides[step] for n, step in self._graph.steps[action.step].side.items()}
        step, origin = self._steps[action.step], self._origin_of(action, entry)
        count = RecordCount()
        self._context.sampler.enter(
            name, position := RecordPosition(workdir.progress, counters, count)
        )
        with (
            with_sides(sides),
            runtime.emitting(named.emit),
            self._journals.of(step, action, origin, sides, counters, count) as journal,
        ):
            program = self._program(action, skipper, given, journal)
            yield _Function(action, program, counters, skipper, count, position)
        workdir.progress.leave()
        if given.kinds != KeyKinds():
            self._counters.key_kinds[owner_name(self._graph.label(action))] = given.kinds
        for output, pairs in named.emitted():
            self._writer.write_emitted(action, output, pairs)
            self._recording.python.note("output", output)
        for output in named.dropped:  # so the whole job does not take this result from the cache
            self._recording.python.note("output", output)
        self._recording.end_function(bool(step.depends_on))
        before, self._files_before = self._files_before, _files_in(workdir.local.code)
        if left := sorted(self._files_before - before):
            counters.add("files_left", len(left), left[0])
        self._seconds[name] = round(self._seconds.get(name, 0) + time.monotonic() - began, 3)

    def _origin_of(self, action: Action, entry: MapEntry) -> Origin:
        if entry.shard:
            return self._graph.edge(action).sources[entry.shard.input].name
        return self._steps[action.step].origins[action.edge] if action.kind == "map" else None

    def _map_context(self, action: Action, entry: MapEntry) -> MapContext:
        workdir, right = self._workdir, self._manifest.input.rights.get(action.step)
        return MapContext(
            entry.before,
            entry.total,
            None if right is None else workdir.progress.ticking(read_ranges(workdir, right)),
            workdir.progress.ticking(read_ranges(workdir, entry.replies)),
            memory=self._context.sort_bytes * 3 // 4,
        )

    def _program(
        self, action: Action, skipper: Skipper, given: MapContext, journal: JournalledCalls | None
    ) -> Program:
        context, manifest, step = self._context, self._manifest, self._steps[action.step]
        if isinstance(step.map, Streaming):
            from podreduce.worker.functions.streaming.program import StreamingProgram

            return StreamingProgram(context, manifest, step.map.programs, self._writer.part.number)
        return PythonProgram(context, manifest, step, action, skipper, given, journal)

    def _finish(self) -> Report:
        for side in self._sides.values():
            side.require_unchanged()
        if self._journals.has_used_old_code:
            self._writer.keep_out_of_the_cache()
        self._counters.add(Counters(user=dict(runtime.counters)))
        self._counters.metrics = {
            name: of_a_finished_task(self._counters.built_in, name, sampled)
            for name, sampled in self._context.sampler.metrics().items()
        }
        receipt = Receipt(counters=self._counters, seconds=self._seconds, edge=self._head.edge)
        return self._writer.issue_receipt(receipt, self._recording.uses)


def _roots_of(code: FrozenCode, folder: Path) -> list[str]:
    """What the paths of the user's files begin with. An installed job is in its own package."""
    package = code.entry.module.partition(".")[0] if code.entry and code.entry.module else None
    installed = [f"{each}/{package}{end}" for each in sys.path for end in ("/", ".py") if package]
    return [f"{folder}/", *installed]


def _files_in(folder: Path) -> set[str]:
    """Hidden files and bytecode are left out: libraries keep their caches there."""
    found: set[str] = set()
    with tracer.paused:
        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
            inner = os.path.relpath(parent, folder)
            found.update(os.path.normpath(f"{inner}/{name}") for name in names if name[0] != ".")
    return found
