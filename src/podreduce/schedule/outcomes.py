"""Recording ended attempts, each once, and moving on when a stage is done."""

from collections.abc import Mapping

import msgspec

from podreduce.schedule import early_seal, failures, nodes, revisions
from podreduce.schedule.stages import stages_of
from podreduce.schedule.state import JobState
from podreduce.schedule.world import Attempt
from podreduce.spec.limits import MAX_COUNT
from podreduce.spec.protocol import Failure, Reason
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import StepShape

_COUNTERS_BYTES = 4096


def record(job: JobState) -> None:
    position = None
    while position != (position := (job.checkpoint.stage, job.checkpoint.epoch)):
        if job.status.phase != "Failed" or job.is_cleaning:
            _record_stage(job)


def _record_stage(job: JobState) -> None:
    ended = [a for a in job.current_attempts() if not a.live and a.index < job.stage.tasks]
    ended.sort(key=lambda attempt: (attempt.index, attempt.number))
    unseen = [
        (attempt, failure)
        for attempt in ended
        if (failure := _failure_of(job, attempt))
        and attempt.number >= job.retry_state(attempt.index).attempt
        and attempt.index not in job.done
    ]
    winner = None
    for attempt in ended:
        if _failure_of(job, attempt) is None and attempt.index not in job.done:
            _record_success(job, attempt)
            winner = attempt

    is_sealed = job.stage.is_work and early_seal.has_succeeded(job)
    for attempt, failure in unseen:
        if is_sealed or attempt.index in job.done:
            failures.record_overtaken(job, attempt, failure)

    if job.stage.is_work:
        if len(job.done) == job.stage.tasks or is_sealed:
            job.enter_stage(job.next_stage)
            early_seal.excuse_stopped(job)
            return
    elif winner and not job.is_cleaning:
        _adopt(job, winner)
        return

    for attempt, failure in unseen:
        if attempt.index not in job.done:
            epoch = job.checkpoint.epoch
            failures.record(job, attempt, failure)
            if job.status.phase == "Failed" or job.checkpoint.epoch != epoch:
                return


def _failure_of(job: JobState, attempt: Attempt) -> Failure | None:
    if attempt.succeeded and job.stage.kind == "plan":
        steps = attempt.report.steps
        if not steps or any(maps == 0 for maps, _ in steps):
            return Failure(Reason.CRASHED, "it exited without a plan; is this a podreduce image?")
        if attempt.report.worker_version < 2 and (unknown := job.spec.fields_since_first_release()):
            message = f"The worker image is too old for {unknown[0]}; build it on this podreduce."
            return Failure("InvalidSpec", message, fatal=True)
    return attempt.report.failure


def _record_success(job: JobState, attempt: Attempt) -> None:
    job.done.add(attempt.index)
    job.checkpoint.retry_states.pop(attempt.index, None)
    job.checkpoint.blocked_since = None
    nodes.note_success(job, attempt)
    if not job.stage.is_work:
        return
    if attempt.started_at is not None and attempt.ended_at is not None:
        job.checkpoint.timed += 1
        busy = job.checkpoint.busy_seconds + attempt.ended_at - attempt.started_at
        job.checkpoint.busy_seconds = round(busy, 3)
    job.status.counters = _summed(job.status.counters, attempt.report.counters)


def _summed(totals: Mapping[str, int], counters: Mapping[str, int]) -> dict[str, int]:
    summed = dict(totals)
    for name, count in counters.items():
        if name in summed or len(msgspec.json.encode(summed)) < _COUNTERS_BYTES:
            summed[name] = max(-MAX_COUNT, min(MAX_COUNT, summed.get(name, 0) + count))
    return summed


def _adopt(job: JobState, winner: Attempt) -> None:
    """Take over what a plan, a seal or a commit has reported, and go on to the next stage."""
    checkpoint, report = job.checkpoint, winner.report
    if report.warning:
        job.warn(report.warning)
    if job.stage.kind == "plan":
        _adopt_plan(job, winner)
        return
    job.status.counters = _summed({}, report.counters)
    if job.stage.kind == "commit":
        job.succeed()
    else:
        checkpoint.manifests = [*checkpoint.manifests, winner.uid]
        checkpoint.largest_inputs = [*checkpoint.largest_inputs, report.largest_input]
        if report.merges and job.next_stage.kind == "reduce":
            job.set_merges(job.stage.step, report.merges)
    job.enter_stage(job.next_stage)


def _adopt_plan(job: JobState, plan: Attempt) -> None:
    checkpoint, report, saved = job.checkpoint, plan.report, job.checkpoint.revising
    if saved and report.kept_stages is not None:
        revisions.keep_stages(job, saved, plan, report.kept_stages)
    else:
        job.status.counters = _summed({}, report.counters)
        job.status.reuse = report.reuse if job.spec.cache else ""
        checkpoint.manifests, checkpoint.revision = [plan.uid], ""
        checkpoint.largest_inputs = [report.largest_input]
        checkpoint.steps = [StepShape(maps=m, reducers=r) for m, r in report.steps]
        checkpoint.input_shards = report.input_shards
        checkpoint.reused = min(report.reused, checkpoint.steps[0].maps)
        job.stages = stages_of(checkpoint.steps)
        job.enter_stage(job.next_stage, IndexSet(range(checkpoint.reused)))
    if saved:
        revisions.conclude(job, saved, True, report.reuse)
