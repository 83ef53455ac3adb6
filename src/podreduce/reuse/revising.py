"""Deciding which finished tasks still count when a job gets mended code."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podreduce.errors import JobError, NotFound
from podreduce.reuse.digests import what_changed
from podreduce.reuse.fingerprints import Fingerprints
from podreduce.spec.protocol import BegunStage, Revising
from podreduce.store.documents import load
from podreduce.workdir.manifest import Plan
from podreduce.worker.context import Context

_MOST_LISTED = 4


class Verdict(NamedTuple):
    kept_stages: int
    account: str  # for people
    plan: Plan  # the earlier one, with what its tasks need to know of the change


def judge(context: Context, revising: Revising, plan: Plan, new: Fingerprints) -> Verdict:
    """Raises `JobError` if the job cannot take the code."""
    try:
        old = load(context.store, context.scratch.fingerprints(plan.uid), Fingerprints)
    except NotFound:
        raise _refusal(
            "This job was planned by a podreduce that could not change its code"
        ) from None
    if [step.shape for step in old.steps] != [step.shape for step in new.steps]:
        raise _refusal("The new code has other steps, or other `reducers` or `total_order`")
    fills_cache = plan.fills_cache and old.steps[0].map == new.steps[0].map
    if len(new.steps) > 1 and not plan.steps[0].reducers and plan.steps[1].total_order:
        fills_cache = fills_cache and old.steps[1].map == new.steps[1].map  # it takes a sample
    plan = replace(plan, fills_cache=fills_cache)
    for kept, stage in enumerate(revising.stages):
        before, after = old.steps[stage.step], new.steps[stage.step]
        was, now = (before.map, after.map) if stage.kind == "map" else (before.reduce, after.reduce)
        if was == now:
            continue
        if not (revising.keep_finished and stage.finished):
            epoch = context.assignment.epoch
            since = plan.receipts_since | {stage.manifest: epoch}
            again = f" Runs {_name(stage)} again, and all after it: {what_changed(was, now)}."
            account = _keeps(revising.stages[:kept]) + again
            return Verdict(kept, account, replace(plan, receipts_since=since, schemas_since=epoch))
        if stage.kind == "map" and before.ordering != after.ordering:
            raise JobError(
                "CodeError",
                f"The finished tasks of {_name(stage)} cannot be kept, since the partitioning or "
                f"the sort order may differ: {what_changed(before.ordering, after.ordering)}. "
                "Leave out --keep-finished.",
            )
        note = f"Two versions of the code ran: {stage.finished:,} of the tasks of {_name(stage)} "
        note += f"had finished when {what_changed(was, now)}"
        plan = replace(plan, notes=[*plan.notes, note])
    return Verdict(len(revising.stages), f"{_keeps(revising.stages)} Runs only what is left.", plan)


def _keeps(stages: Sequence[BegunStage]) -> str:
    kept = [f"{stage.finished:,} of {_name(stage)}" for stage in stages if stage.finished]
    if not kept:
        return "Keeps no task."
    listed = ", ".join(kept) if len(kept) <= _MOST_LISTED else f"all up to {kept[-1]}"
    return f"Keeps the finished tasks: {listed}."


def _name(stage: BegunStage) -> str:
    return f"step {stage.step + 1}'s {stage.kind}" if stage.step else stage.kind


def _refusal(cause: str) -> JobError:
    return JobError("CodeError", f"{cause}. Start a new job.")
