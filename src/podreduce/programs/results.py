"""Where a step's output pairs go: into a part of the job's output, or on to the next step."""

from collections.abc import Iterable
from typing import Any

from podreduce.formats.names import part_name
from podreduce.formats.writing import write_part
from podreduce.model.context import counters
from podreduce.model.step import Pair
from podreduce.programs.boundaries import sampled
from podreduce.programs.choice import Program
from podreduce.shuffle import write_unsorted
from podreduce.spec.protocol import Report
from podreduce.store.documents import save
from podreduce.workdir.commits import settled_schema
from podreduce.workdir.layout import ReceiptName
from podreduce.workdir.manifest import Plan
from podreduce.workdir.receipts import Receipt
from podreduce.worker import explain
from podreduce.worker.context import Context


def write_results(context: Context, plan: Plan, pairs: Iterable[Pair], program: Program) -> Receipt:
    later_steps = plan.steps[context.assignment.step + 1 :]
    if not later_steps:
        return _write_part(context, plan, pairs, program.schema)
    if program.next_step and later_steps[0].total_order:
        pairs = sampled(context, pairs, program.next_step, later_steps[0])
    url = context.scratch.output(context.workdir.manifest_uid, context.uid)
    with context.workdir.create(url) as out:
        context.count("output_records", write_unsorted(pairs, out))
    context.count("output_bytes", out.size)
    return Receipt(uid=context.uid, tally=context.tally, sizes=[out.size])


def _write_part(context: Context, plan: Plan, pairs: Iterable[Pair], schema: Any) -> Receipt:
    """Under its final name, as an upload that only the commit completes."""
    output = plan.output
    parts = plan.steps[-1].reducers or plan.steps[-1].maps
    name = part_name(context.assignment.index, output.format, output.compression, parts)
    upload = context.store.begin_upload(f"{output.path}/{name}", context.uid)
    context.workdir.record_upload(upload.pending)
    try:
        written = write_part(
            pairs,
            upload,
            output.format,
            output.compression,
            schema=schema,
            settled=settled_schema(context.workdir) if output.format == "parquet" else None,
            spill_dir=str(context.spill_folder),
        )
        part = upload.finish()
        context.store.sync_upload(part)
    except BaseException:
        upload.cancel()
        raise
    context.count("output_records", written.records)
    context.count("output_bytes", part.size)
    return Receipt(uid=context.uid, tally=context.tally, part=part, schema=written.schema)


def issue_receipt(context: Context, receipt: Receipt) -> Report:
    """Call inside the task's scope, while the user's counters are there."""
    if context.store.requests:
        context.count("store_requests", context.store.requests + 1)
    receipt.tally.counters = dict(counters)
    receipt.tally.warnings += explain.empty_passes(context.code_folder)
    name = ReceiptName(context.assignment.index, context.assignment.epoch, context.uid)
    save(context.store, context.scratch.receipt(context.workdir.manifest_uid, name), receipt)
    return Report(counters=receipt.tally.all_counters())
