"""Where a task's pairs go: to the reducers, to the next step or into parts; and into the cache."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from podreduce.calling.choice import Program
from podreduce.calling.chunks import RowType
from podreduce.model.context import counters
from podreduce.model.step import Pair
from podreduce.planning.boundaries import sampled
from podreduce.results.emitting import NamedOutputs
from podreduce.results.keeping import Keeper
from podreduce.results.parts import PartWriter
from podreduce.shuffle import Collector, write_unsorted
from podreduce.spec.protocol import Report
from podreduce.store import Writer
from podreduce.store.documents import Document
from podreduce.urls import is_remote
from podreduce.workdir import receipts
from podreduce.workdir.layout import output_name
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.partitions import MOST_SIZES_IN_RECEIPTS, footer
from podreduce.workdir.receipts import Receipt
from podreduce.workdir.tally import Tally
from podreduce.worker import explain
from podreduce.worker.context import Context


class Results:
    """`position` is the task's place in its stage's output. With a `key`, the cache gets a copy."""

    def __init__(self, context: Context, manifest: Manifest, position: int, key: str = "") -> None:
        self._context = context
        self._plan = manifest.plan
        self._tasks = manifest.tasks
        self._position = position
        self._keeper = Keeper.of(context, manifest.plan, key)
        self._named = NamedOutputs(context, manifest.plan, position, self._keeper)
        self._receipt = Receipt(uid=context.uid, tally=context.tally)
        self._files_at_start = _files_in(context.code_folder)
        self.emit = self._named.emit

    def write_partitions(self, collector: Collector, input_name: str | None) -> None:
        context = self._context
        is_local = not (self._keeper or is_remote(context.scratch.folder))
        with self._output() as out:
            sizes = collector.finish(out, is_local)
            out.write(footer(sizes))
        context.count("output_records", collector.pairs_in)
        context.count("shuffled_records", collector.pairs_out)
        context.count("output_bytes", sum(sizes))
        context.count("spills", collector.spills)
        self._note(
            sizes=sizes if self._tasks * len(sizes) <= MOST_SIZES_IN_RECEIPTS else [],
            input_name=input_name,
            key_kinds=sorted(collector.key_kinds),
        )

    def write_pairs(self, pairs: Iterable[Pair], program: Program) -> None:
        context = self._context
        later_steps = self._plan.steps[context.assignment.step + 1 :]
        if not later_steps:
            self._write_parts(pairs, program.schema)
            return
        if program.next_step and later_steps[0].total_order:
            pairs = sampled(context, pairs, program.next_step, later_steps[0], self._save_sample)
        row_type, next_step = RowType(), program.next_step
        needs_type = context.assignment.kind == "map" and next_step and next_step.takes_tables
        with self._output() as out:
            records = write_unsorted(pairs, out, row_type.note if needs_type else None)
        context.count("output_records", records)
        context.count("output_bytes", out.size)
        self._note(row_type=row_type.serialized())

    def issue_receipt(self) -> Report:
        """Call inside the task's scope, while the user's counters are there."""
        context, receipt = self._context, self._receipt
        receipt.files.update(self._named.write())
        receipt.tally.add(Tally(counters=dict(counters)))
        if left := sorted(_files_in(context.code_folder) - self._files_at_start):
            context.count("files_left", len(left), left[0])
        receipt.tally.warnings += explain.empty_passes(context.code_folder)
        if self._keeper:
            self._keeper.finish(receipt)
        context.count_requests()
        return receipts.issue(context.workdir, receipt)

    def _write_parts(self, pairs: Iterable[Pair], schema: Any) -> None:
        context = self._context
        writer = PartWriter(context, self._plan, "", self._position, self._tasks, self._keeper)
        records, files = writer.write(pairs, schema)
        context.count("output_records", records)
        context.count("output_bytes", sum(upload.size for upload in files.uploads))
        self._receipt.files[""] = files

    @contextmanager
    def _output(self) -> Iterator[Writer]:
        """Later tasks read a cached output from the cache, so it is written only once."""
        context, keeper = self._context, self._keeper
        name = keeper.url("data") if keeper else output_name(context.uid, self._tasks)
        url = context.scratch.output(context.workdir.manifest_uid, name)
        with (keeper or context.workdir).create(url) as out:
            yield out
        self._note(output=name, output_bytes=out.size)

    def _save_sample(self, sample: Document) -> None:
        context, keeper = self._context, self._keeper
        url = keeper.url("sample") if keeper else context.scratch.sample(context.uid)
        with (keeper or context.workdir).create(url) as out:
            out.write(msgspec.json.encode(sample))
        self._note(sample=url)

    def _note(self, **fields: Any) -> None:
        self._receipt = replace(self._receipt, **fields)


def _files_in(folder: Path) -> set[str]:
    """Hidden files and bytecode are left out: libraries keep their caches there."""
    found: set[str] = set()
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        inner = os.path.relpath(parent, folder)
        found.update(os.path.normpath(f"{inner}/{name}") for name in names if name[0] != ".")
    return found
