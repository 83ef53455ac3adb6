"""Running a streaming job's programs in a map or reduce task."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from podreduce.io.formats.records import Batch
from podreduce.job.step import Pair
from podreduce.shuffle import Collector, Merger
from podreduce.spec.task_spec import StreamingSpec
from podreduce.workdir.manifest import Manifest
from podreduce.worker.context import TaskContext
from podreduce.worker.functions.program import Records
from podreduce.worker.functions.streaming.command import Command
from podreduce.worker.functions.streaming.lines import Line, Ordering, as_input, cut_lines
from podreduce.worker.functions.streaming.settings import Cut, as_variables, parse_settings

_LINE_OVERHEAD_BYTES = 150  # what Python spends on holding one


class StreamingProgram:
    """The `Program` of a streaming step. `position` is that of its shard or its partition."""

    def __init__(
        self, context: TaskContext, manifest: Manifest, streaming: StreamingSpec, position: int
    ) -> None:
        self.records_mapped = 0
        self._context = context
        self._streaming = streaming
        self._settings = parse_settings(streaming.options)
        self._reducers = manifest.stage.reducers.get(0, 0)
        self._ordering = Ordering(self._settings, self._reducers)
        assignment = context.workdir.assignment
        # Programs name their own files by the attempt's id, so each partition gets another.
        has_several = assignment.kind == "reduce" and manifest.stage.tasks < self._reducers
        self._variables = as_variables({**manifest.plan.params, **streaming.options}) | {
            "mapreduce_task_partition": str(position),
            "mapreduce_task_ismap": str(assignment.kind == "map").lower(),
            "mapreduce_job_reduces": str(self._reducers),
            "mapreduce_job_id": assignment.job_uid,
            "mapreduce_task_attempt_id": assignment.name + (f"-{position}" if has_several else ""),
        }

    def map_only(self, records: Records) -> Iterator[Pair]:
        return (
            (key + rest, None) for lines in self._mapped(records.batches) for key, rest in lines
        )

    def collect(self, records: Records) -> Collector:
        workdir, mapped = self._context.workdir, self._mapped(records.batches)
        memory = self._context.sort_bytes
        if self._streaming.combiner:
            memory //= 2
            mapped = self._combined(mapped, memory)
        collector = Collector(
            reducers=self._reducers,
            memory=memory,
            spill_dir=str(workdir.local.spills),
            progress=workdir.progress,
            partition_of=self._ordering.partition_of,
        )
        for pairs in map(self._ordering.as_pairs, mapped):
            collector.collect(None, map(itemgetter(0), pairs), map(itemgetter(1), pairs))
        return collector

    def reduce(self, merger: Merger, partition: int) -> Iterator[Pair]:
        lines = self._ordering.as_lines(merger.reduce(None))
        if self._streaming.reducer:
            written = self._pipe("reducer", as_input(lines))
            cut = self._settings.reduce_cut
            lines = (line for some in written for line in cut_lines(some, cut))
        return ((key + rest, None) for key, rest in lines)

    def _mapped(self, batches: Iterable[Batch]) -> Iterator[list[Line]]:
        """The mapper is started for each file, since the file's name is in its environment."""
        for path, of_file in groupby(batches, lambda batch: batch.place.path):
            given = map(self._lines_of, of_file)
            if self._streaming.mapper:
                chunks = (b"\n".join([*lines, b""]) for lines in given)
                names = {"mapreduce_map_input_file": path, "map_input_file": path}
                yield from self._cut(self._pipe("mapper", chunks, **names))
            else:
                yield from self._cut(given)

    def _lines_of(self, batch: Batch) -> list[bytes]:
        self.records_mapped += len(batch.values)
        return list(batch.values)

    def _cut(self, written: Iterable[list[bytes]]) -> Iterator[list[Line]]:
        return (cut_lines(lines, self._settings.map_cut) for lines in written)

    def _combined(self, mapped: Iterable[list[Line]], memory: int) -> Iterator[list[Line]]:
        held: list[Line] = []
        size = 0
        for lines in mapped:
            held += lines
            size += sum(len(key) + len(rest) + _LINE_OVERHEAD_BYTES for key, rest in lines)
            if size >= memory:
                yield from self._combine(held)
                held, size = [], 0
        if held:
            yield from self._combine(held)

    def _combine(self, lines: list[Line]) -> Iterator[list[Line]]:
        lines.sort(key=itemgetter(0))
        map_cut = self._settings.map_cut
        cut = map_cut if map_cut.separator == b"\t" else Cut()  # it is given key, tab, value
        return (cut_lines(some, cut) for some in self._pipe("combiner", as_input(lines)))

    def _pipe(self, role: str, chunks: Iterable[bytes], **variables: str) -> Iterator[list[bytes]]:
        text, strict = getattr(self._streaming, role), self._settings.fails_on_exit_status
        command = Command(role, text, self._context.workdir.local.code, strict)
        return command.pipe(chunks, self._variables | variables, self._context.workdir.progress)
