"""Where a step's output pairs go: into a part of the job's output, or on to the next step."""

from collections.abc import Iterable
from typing import Any

from podreduce.formats import part_name, write_part
from podreduce.model.step import Pair
from podreduce.shuffle import write_pairs
from podreduce.tasks.context import Context
from podreduce.tasks.manifest import Plan
from podreduce.tasks.program.choice import Program
from podreduce.tasks.receipts import Receipt
from podreduce.tasks.sampling import sampled


def write_results(context: Context, plan: Plan, pairs: Iterable[Pair], program: Program) -> Receipt:
    later_steps = plan.steps[context.assignment.step + 1 :]
    if not later_steps:
        return _write_part(context, plan, pairs, program.schema)
    if program.next_step and later_steps[0].total_order:
        pairs = sampled(context, pairs, program.next_step, later_steps[0])
    url = context.scratch.output(context.manifest_uid, context.uid)
    with context.store.create(url, context.record_upload) as out:
        context.count("output_records", write_pairs(pairs, out))
    context.count("output_bytes", out.size)
    return Receipt(uid=context.uid, tally=context.tally, sizes=[out.size])


def _write_part(context: Context, plan: Plan, pairs: Iterable[Pair], schema: Any) -> Receipt:
    """Under its final name, as an upload that only the commit completes."""
    output = plan.output
    parts = plan.steps[-1].reducers or plan.steps[-1].maps
    name = part_name(context.assignment.index, output.format, output.compression, parts)
    upload = context.store.begin_upload(f"{output.path}/{name}", context.uid)
    context.record_upload(upload.pending)
    try:
        written = write_part(
            pairs,
            upload,
            output.format,
            output.compression,
            schema=schema,
            spill_dir=str(context.spill_folder),
        )
        part = upload.finish()
    except BaseException:
        upload.cancel()
        raise
    context.count("output_records", written.records)
    context.count("output_bytes", part.size)
    return Receipt(uid=context.uid, tally=context.tally, part=part, schema=written.schema)
