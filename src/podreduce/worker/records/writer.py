"""Putting a task's pairs into the store: for reducers, for later steps, or as parts of outputs.

Every file's name holds the attempt's UID, so two attempts of a task never write to the same place.
The receipt is written last and lists the files. Only those of the receipt that a seal picks count.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from podreduce.cache.uses import UseList
from podreduce.cache.writer import CacheWriter, Copying
from podreduce.common.spool import Spool
from podreduce.common.urls import is_remote
from podreduce.io.formats.arrow.row_type import RowType
from podreduce.io.formats.arrow.tables import PairsAndTables
from podreduce.job.step import Pair, Step
from podreduce.shuffle import Collector, Run, merge_bands, write_unsorted
from podreduce.spec.names import function_name, task_name
from podreduce.spec.protocol import Report
from podreduce.storage import Writer
from podreduce.workdir import receipts
from podreduce.workdir.counters import Counters, FunctionCounters
from podreduce.workdir.files import TaskFiles
from podreduce.workdir.layout import output_name
from podreduce.workdir.partitions import footer, sizes_for_receipt
from podreduce.workdir.plan import Action
from podreduce.workdir.receipts import Receipt
from podreduce.workdir.results import Stored, UsesFile
from podreduce.workdir.stages import Dataset, Size, merged_of, pairs_of, shuffle_of
from podreduce.worker.context import TaskContext
from podreduce.worker.functions.total_order import KeySampler
from podreduce.worker.records.pairs import LocalPairs
from podreduce.worker.records.parts import PartWriter
from podreduce.worker.records.task import Task

# So many tasks leave no slot idle, and the seal must hold the list of all their segments.
_MANY_TASKS, _SEGMENT_OF_MANY = 5000, 64 << 20


class Part(NamedTuple):
    """Which part of an output a task is writing, and how many its stage writes."""

    number: int
    total: int


class TaskWriter:
    """Writes all the results of one task, and then its receipt."""

    def __init__(
        self,
        context: TaskContext,
        task: Task,
        steps: Sequence[Step],
        head: Action,
        counters: Counters,
    ) -> None:
        self._context, self._workdir = context, context.workdir
        self._manifest, self._stage = task.manifest, task.manifest.stage
        self._steps = steps
        self.part = Part(task.position, self._stage.tasks)
        self._counters = counters
        self._function = function_name(self._stage.kind, task.manifest.graph.label(head))
        self._cache = None
        if task.manifest.plan.cache:
            self._cache = CacheWriter(self._workdir, task.manifest, head, task.cache_key, counters)
        self._stored: dict[Dataset, Stored] = {}
        self._files: list[TaskFiles] = []

    def write_partitions(self, action: Action, collector: Collector, origin: str | None) -> None:
        """Stores a map's side of a shuffle. `origin` names the input or the step that it read."""
        dataset, counters = shuffle_of(action), self._counters_of(action)
        stays_local = not (self._cache or is_remote(self._workdir.scratch.folder))
        with self._new_file(dataset) as out:
            sizes = collector.finish(out, stays_local)
            out.write(footer(sizes))
        counters.add("output_records", collector.pairs_in)
        counters.add("shuffled_records", collector.pairs_out)
        counters.add("output_bytes", sum(sizes))
        counters.add("spills", collector.spills)
        self._note(
            dataset,
            Size(out.size, collector.bytes_in, collector.pairs_in),
            sizes=sizes_for_receipt(sizes, self._stage),
            origin=origin,
            key_kinds=sorted(collector.key_kinds),
        )

    def write_pairs(
        self, action: Action, pairs: Iterable[Pair], before: int = 0
    ) -> dict[int, LocalPairs]:
        """Stores a step's own pairs. Returns a copy by the step's number, if a fused map reads it.

        Earlier tasks have `before` pairs.
        """
        workdir, graph, step = self._workdir, self._manifest.graph, action.step
        outputs, is_stored = graph.steps[step].outputs, step in self._stage.stores
        is_read = any(graph.edge(each).step == step for each in self._stage.fused)
        if not (is_read or outputs):
            self._count_output(action, *self._store(step, pairs, None))
            return {}
        # `write` comes after the step's function, which may fail or change what it has given.
        if len(outputs) == 1 and not (is_read or is_stored or self._steps[step].write):
            self._count_output(action, *self._write_parts(outputs[0], pairs, step, before))
            return {}
        tables = None
        if outputs and isinstance(pairs, PairsAndTables):  # Parquet takes their types as they are
            pairs = tables = PairsAndTables(Spool(pairs.items, str(workdir.local.spills)))
        maker = task_name(action.kind, graph.label(action), workdir.assignment.index)
        local = LocalPairs(workdir, maker)
        if is_stored:
            counts = self._store(step, pairs, local)
        else:
            local.segments = write_unsorted(pairs, local.file, is_local=True)
            counts = sum(segment.pairs for segment in local.segments), local.size
        workdir.progress.leave()
        for name in outputs:
            again = tables or workdir.progress.ticking(local.pairs())
            counts = self._write_parts(name, again, step, before)
        self._count_output(action, *counts)
        return {step: local} if is_read else {}

    def write_emitted(self, action: Action, name: str, pairs: Iterable[Pair]) -> None:
        index, total = self._manifest.emitted_part(action, self.part.number)
        writer = PartWriter(self._context, self._manifest, name, index, total, self._cache)
        records, files = writer.write(self._workdir.progress.ticking(pairs), Step())
        self._files.append(files)
        counter = f"{self._manifest.graph.function(action)}.emitted.{name}"
        self._counters.add(Counters(built_in={counter: records}))

    def write_merged(self, bands: Sequence[Run], offsets: Sequence[Sequence[int]]) -> int:
        """Stores the file of a merge task, and returns the size of its partitions."""
        workdir, dataset = self._workdir, merged_of(self._stage.step)
        with self._new_file(dataset) as out:
            sizes = merge_bands(
                bands,
                offsets,
                out,
                memory=self._context.sort_bytes,
                spill_dir=str(workdir.local.spills),
                progress=workdir.progress,
                sorted_values=self._manifest.plan.steps[self._stage.step].sorts_values,
            )
            out.write(footer(sizes))
        self._note(dataset, Size(out.size), sizes=sizes_for_receipt(sizes, self._stage))
        return sum(sizes)

    def keep_out_of_the_cache(self) -> None:
        if self._cache:
            self._cache.is_keeping = False

    def issue_receipt(self, receipt: Receipt, uses: UseList | None = None) -> Report:
        workdir, receipt = self._workdir, replace(receipt, results=self._stored, files=self._files)
        if self._cache:
            self._cache.finish(receipt, uses)
        if uses:
            uses.store(workdir, url := workdir.scratch.uses(uses.digest))
            receipt = replace(receipt, uses=UsesFile(uses.digest, url))
        if requests := workdir.store.requests:  # and one more, which stores the receipt
            own = FunctionCounters(self._counters, self._function)
            own.add("store_requests", requests + 1)
        return receipts.issue(workdir, self._stage, receipt)

    def _counters_of(self, action: Action) -> FunctionCounters:
        return FunctionCounters(self._counters, self._manifest.graph.function(action))

    def _count_output(self, action: Action, records: int, size: int) -> None:
        counters = self._counters_of(action)
        counters.add("output_records", records)
        counters.add("output_bytes", size)

    def _write_parts(
        self, name: str, pairs: Iterable[Pair], step: int, before: int
    ) -> tuple[int, int]:
        index, total = self.part
        writer = PartWriter(self._context, self._manifest, name, index, total, self._cache)
        records, files = writer.write(pairs, self._steps[step], before)
        self._files.append(files)
        return records, sum(each.size for each in (*files.uploads, files.pack) if each)

    def _store(self, step: int, pairs: Iterable[Pair], copy: LocalPairs | None) -> tuple[int, int]:
        graph, stage, dataset = self._manifest.graph, self._stage, pairs_of(step)
        row_type = RowType()
        samplers = {
            later: KeySampler(self._steps[later], stage.reducers[later], stage.tasks)
            for later in (action.step for action in graph.readers_of(step))
            if later in stage.samples
        }
        for sampler in samplers.values():
            pairs = sampler.watching(pairs)
        with self._new_file(dataset) as out:
            segments = write_unsorted(
                pairs,
                copy.file if copy else out,
                on_block=row_type.note if graph.is_read_as_tables(step) else None,
                least_segment=_SEGMENT_OF_MANY if stage.tasks > _MANY_TASKS else 0,
            )
            if copy:
                copy.segments = segments
                for chunk in copy.file.chunks():
                    out.write(chunk)
        for later, sampler in samplers.items():
            with self._new_file(dataset, f".sample-{later}") as out:
                out.write(msgspec.json.encode(sampler.sample(self._workdir.progress)))
        size = Size(*map(sum, zip(*segments, strict=True)))
        samples = {later: f"{self._file_name}.sample-{later}" for later in samplers}
        self._note(
            dataset, size, segments=segments, row_type=row_type.serialized(), samples=samples
        )
        return size.pairs, size.stored

    @property
    def _file_name(self) -> str:
        return output_name(self._workdir.uid, self._stage.tasks)

    @contextmanager
    def _new_file(self, dataset: Dataset, suffix: str = "") -> Iterator[Writer | Copying]:
        workdir, name = self._workdir, self._file_name + suffix
        url = workdir.scratch.result_file(self._stage.uid, dataset, name)
        with (
            workdir.create(url) as file,
            self._cache.copying_result(file, name) if self._cache else nullcontext(file) as out,
        ):
            yield out

    def _note(self, dataset: Dataset, size: Size, **details: Any) -> None:
        """Lists a finished file in the receipt."""
        checksum = self._cache.checksum_of(self._file_name) if self._cache else ""
        self._stored[dataset] = Stored(
            name=self._file_name, size=size, checksum=checksum, **details
        )


class LocalWriter(TaskWriter):
    """The writer of a backup that shares a task's calls. It keeps only what a fused map reads."""

    def write_partitions(self, action: Action, collector: Collector, origin: str | None) -> None:
        pass

    def write_pairs(
        self, action: Action, pairs: Iterable[Pair], before: int = 0
    ) -> dict[int, LocalPairs]:
        local = LocalPairs(self._workdir, self._workdir.assignment.task)
        local.segments = write_unsorted(pairs, local.file, is_local=True)
        return {action.step: local}

    def write_emitted(self, action: Action, name: str, pairs: Iterable[Pair]) -> None:
        pass

    def issue_receipt(self, receipt: Receipt, uses: UseList | None = None) -> Report:
        return Report()
