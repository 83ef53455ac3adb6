"""Where a task's pairs go: to reducers, to later steps or into parts; and into the cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import msgspec
from msgspec.structs import replace

from podreduce.cache.slots import CacheSlot
from podreduce.cache.writer import CacheWriter, Copying
from podreduce.common.spool import Spool
from podreduce.common.urls import is_remote
from podreduce.io.formats.arrow.row_type import RowType
from podreduce.io.formats.arrow.tables import PairsAndTables
from podreduce.job.step import Pair, Step
from podreduce.shuffle import Collector, write_unsorted
from podreduce.spec.protocol import Report
from podreduce.storage.documents import Document
from podreduce.workdir import receipts
from podreduce.workdir.counters import Counters
from podreduce.workdir.files import TaskFiles
from podreduce.workdir.layout import output_name
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.partitions import MOST_SIZES_IN_RECEIPTS, footer
from podreduce.workdir.plan import Action
from podreduce.workdir.receipts import Receipt
from podreduce.workdir.results import Stored
from podreduce.workdir.stages import Size, merged_of, pairs_of, shuffle_of
from podreduce.worker.context import Context
from podreduce.worker.functions.total_order import sampled
from podreduce.worker.records.pairs import LocalPairs
from podreduce.worker.records.parts import PartWriter

# So many tasks leave no slot idle, and the seal must hold the list of all their segments.
_MANY_TASKS, _SEGMENT_OF_MANY = 5000, 64 << 20


class Results:
    def __init__(
        self,
        context: Context,
        manifest: Manifest,
        steps: Sequence[Step],
        head: Action,
        slot: CacheSlot,
    ) -> None:
        self._context = context
        self._manifest = manifest
        self._stage = manifest.stage
        self._steps = steps
        self._position = slot.position
        self._cache = CacheWriter(context, manifest, head, slot)
        self._stored: dict[str, Stored] = {}
        self._files: list[TaskFiles] = []

    def write_partitions(self, action: Action, collector: Collector, origin: str | None) -> None:
        context, result = self._context, shuffle_of(action)
        with self._new_file(result) as (name, out):
            sizes = collector.finish(out, self._stays_local)
            out.write(footer(sizes))
        context.count("output_records", collector.pairs_in)
        context.count("shuffled_records", collector.pairs_out)
        context.count("output_bytes", sum(sizes))
        context.count("spills", collector.spills)
        self._stored[result] = Stored(
            name=name,
            checksum=out.checksum,
            size=Size(out.size, collector.bytes_in, collector.pairs_in),
            sizes=sizes if self._stage.tasks * len(sizes) <= MOST_SIZES_IN_RECEIPTS else [],
            origin=origin,
            key_kinds=sorted(collector.key_kinds),
        )

    @property
    def _stays_local(self) -> bool:
        return not (self._cache.has_cache or is_remote(self._context.scratch.folder))

    def write_pairs(
        self, step: int, pairs: Iterable[Pair], maker: str, is_read: bool, before: int
    ) -> LocalPairs | None:
        """If a fused map is to read them, it gets them back. Earlier tasks have `before` pairs."""
        context, outputs = self._context, self._manifest.plan.steps[step].outputs
        is_stored = step in self._stage.stores
        if not (is_read or outputs):
            self._count_output(*self._store(step, pairs, None))
            return None
        # `write` comes after the step's function, which may fail or change what it has given.
        if len(outputs) == 1 and not (is_read or is_stored or self._steps[step].write):
            self._count_output(*self._write_parts(outputs[0], pairs, step, before))
            return None
        tables = None
        if outputs and isinstance(pairs, PairsAndTables):  # Parquet takes their types as they are
            pairs = tables = PairsAndTables(Spool(pairs.items, str(context.spill_folder)))
        local = LocalPairs(context, maker)
        if is_stored:
            counts = self._store(step, pairs, local)
        else:
            local.segments = write_unsorted(pairs, local.file, is_local=True)
            counts = sum(segment.pairs for segment in local.segments), local.size
        context.progress.leave()
        for name in outputs:
            again = tables or context.progress.ticking(local.pairs())
            counts = self._write_parts(name, again, step, before)
        self._count_output(*counts)
        return local if is_read else None

    def write_emitted(self, action: Action, name: str, pairs: Iterable[Pair]) -> None:
        context = self._context
        index, total = self._manifest.emitted_part(action, self._position)
        writer = PartWriter(context, self._manifest, name, index, total, self._cache)
        records, files = writer.write(context.progress.ticking(pairs), Step())
        self._files.append(files)
        context.counters.add(Counters(built_in={f"{context.function}.emitted.{name}": records}))

    def write_merged(self, merge: Callable[[Copying], list[int]]) -> int:
        """`merge` writes the file, and returns its partitions' sizes. This returns its own."""
        with self._new_file(result := merged_of(self._stage.step)) as (name, out):
            sizes = merge(out)
        self._stored[result] = Stored(
            name=name, checksum=out.checksum, size=Size(out.size), sizes=sizes
        )
        return out.size

    def issue_receipt(self, receipt: Receipt) -> Report:
        receipt = replace(receipt, results=self._stored, files=self._files)
        self._cache.finish(receipt)
        self._context.count_requests()
        return receipts.issue(self._context.workdir, self._stage, receipt)

    def _count_output(self, records: int, size: int) -> None:
        self._context.count("output_records", records)
        self._context.count("output_bytes", size)

    def _write_parts(
        self, name: str, pairs: Iterable[Pair], step: int, before: int
    ) -> tuple[int, int]:
        index, total = self._position, self._stage.tasks
        writer = PartWriter(self._context, self._manifest, name, index, total, self._cache)
        records, files = writer.write(pairs, self._steps[step], before)
        self._files.append(files)
        return records, sum(each.size for each in (*files.uploads, files.pack) if each)

    def _store(self, step: int, pairs: Iterable[Pair], copy: LocalPairs | None) -> tuple[int, int]:
        graph, stage, result = self._manifest.graph, self._stage, pairs_of(step)
        readers, samples, row_type = graph.readers_of(step), dict[int, str](), RowType()
        for later in (action.step for action in readers if action.step in stage.samples):
            save = partial(self._save_sample, result, later, samples)
            pairs = sampled(
                self._context, pairs, self._steps[later], stage.reducers[later], stage.tasks, save
            )
        write = partial(
            write_unsorted,
            pairs,
            on_block=row_type.note if graph.is_read_as_tables(step) else None,
            least_segment=_SEGMENT_OF_MANY if stage.tasks > _MANY_TASKS else 0,
        )
        with self._new_file(result) as (name, out):
            segments = write(copy.file if copy else out)
            if copy:
                copy.segments = segments
                for chunk in copy.file.chunks():
                    out.write(chunk)
        size = Size(*map(sum, zip(*segments, strict=True)))
        self._stored[result] = Stored(
            name=name,
            checksum=out.checksum,
            size=size,
            segments=segments,
            row_type=row_type.serialized(),
            samples=samples,
        )
        return size.pairs, size.stored

    def _save_sample(self, result: str, step: int, names: dict[int, str], sample: Document) -> None:
        with self._new_file(result, f".sample-{step}") as (names[step], out):
            out.write(msgspec.json.encode(sample))

    @contextmanager
    def _new_file(self, result: str, suffix: str = "") -> Iterator[tuple[str, Copying]]:
        context, stage = self._context, self._stage
        name = output_name(context.uid, stage.tasks) + suffix
        url = context.scratch.result_file(stage.uid, result, name)
        with context.workdir.create(url) as file, self._cache.copying_result(file, name) as out:
            yield name, out
