"""Where a step's output pairs go: into a part of the job's output, or on to the next step."""

from collections.abc import Iterable
from typing import Any

from podreduce.model.context import counters
from podreduce.model.step import Pair
from podreduce.programs.boundaries import sampled
from podreduce.programs.choice import Program
from podreduce.programs.emitting import NamedOutputs
from podreduce.programs.parts import PartWriter
from podreduce.shuffle import write_unsorted
from podreduce.spec.protocol import Report
from podreduce.store.documents import save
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
    parts = plan.steps[-1].reducers or plan.steps[-1].maps
    records, files = PartWriter(context, plan, "", context.assignment.index, parts).write(
        pairs, schema
    )
    context.count("output_records", records)
    context.count("output_bytes", sum(upload.size for upload in files.uploads))
    return Receipt(uid=context.uid, tally=context.tally, files={"": files})


def issue_receipt(context: Context, receipt: Receipt, named: NamedOutputs) -> Report:
    """Call inside the task's scope, while the user's counters are there."""
    receipt.files.update(named.write())
    if context.store.requests:
        context.count("store_requests", context.store.requests + 1)
    receipt.tally.counters = dict(counters)
    receipt.tally.warnings += explain.empty_passes(context.code_folder)
    name = ReceiptName(context.assignment.index, context.assignment.epoch, context.uid)
    save(context.store, context.scratch.receipt(context.workdir.manifest_uid, name), receipt)
    return Report(counters=receipt.tally.all_counters())
