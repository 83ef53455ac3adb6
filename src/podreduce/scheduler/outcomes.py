"""Recording the attempts that have ended, and moving to the next stage when one is done.

The master sees an ended attempt on every pass until its pod is removed, but must record it only
once. A success is new if its task is not yet in `job.done`. A failure is new if its number is not
below the next attempt's number in the task's `RetryState`. Successes are recorded first, so a
failure never causes a retry of a task that another attempt has finished.
"""

from collections.abc import Mapping

import msgspec

from podreduce.scheduler import failures, follow_ups, launches, nodes, revisions
from podreduce.scheduler.stages import CLEANUP, stage_of
from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Attempt
from podreduce.spec.limits import MAX_COUNT
from podreduce.spec.protocol import Failure, Reason
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import Work

_COUNTERS_BYTES = 4096


def record(job: JobState) -> None:
    """Records stage after stage, since another master may have started the next."""
    position = None
    while position != (position := (job.checkpoint.stage, job.checkpoint.epoch)):
        if job.status.phase != "Failed" or job.is_cleaning:
            _record_stage(job)


def _record_stage(job: JobState) -> None:
    ended = [a for a in job.current_attempts() if not a.live and a.index < job.stage.tasks]
    ended.sort(key=lambda attempt: (attempt.index, attempt.number))
    new_failures = [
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

    follow_up = follow_ups.finished(job)
    for attempt, failure in new_failures:
        if follow_up or attempt.index in job.done:
            failures.record_superseded(job, attempt, failure)

    if job.stage.is_work:
        if follow_up:
            _record_follow_up(job, follow_up)
            return
        if len(job.done) == job.stage.tasks:
            job.enter_stage(job.next_stage)
            return
    elif winner and not job.is_cleaning:
        _apply_report(job, winner)
        return

    for attempt, failure in new_failures:
        if attempt.index not in job.done:
            epoch = job.checkpoint.epoch
            failures.record(job, attempt, failure)
            if job.status.phase == "Failed" or job.checkpoint.epoch != epoch:
                return


def _record_follow_up(job: JobState, follow_up: Attempt) -> None:
    """A seal whose spec has been edited since its task began runs again, in a pod of its own."""
    is_current = follow_up.report.follow_up == launches.follow_up(job).digest
    job.status.counters = _summed({}, follow_up.report.counters)
    job.enter_stage(job.next_stage)
    if (is_current or follow_up.kind == "commit") and _failure_of(job, follow_up) is None:
        _apply_report(job, follow_up)


def _failure_of(job: JobState, attempt: Attempt) -> Failure | None:
    failure, chosen = attempt.report.failure, attempt.report.next
    must_choose_next = attempt.succeeded and job.stage.kind in ("plan", "seal")
    if must_choose_next and not (chosen and chosen.number > job.stage.number):
        return Failure(Reason.CRASHED, "it exited without a plan; is this a podreduce image?")
    return revisions.failure_in(job, attempt.report) if must_choose_next else failure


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


def _apply_report(job: JobState, winner: Attempt) -> None:
    """Stores what a plan, a seal or a commit has reported, and enters the next stage."""
    checkpoint, report = job.checkpoint, winner.report
    if report.warning:
        job.warn(report.warning)
    job.status.counters = _summed({}, report.counters)
    if job.stage.kind == "commit":
        job.succeed()
        job.enter_stage(CLEANUP)
        return
    assert report.next
    job.status.reuse = report.reuse or job.status.reuse
    if job.stage.kind == "plan":
        checkpoint.code, checkpoint.loss, checkpoint.is_resumed = winner.uid, None, False
    if report.took_rerun:
        checkpoint.rerun = winner.uid
    checkpoint.manifest = winner.uid
    checkpoint.work = Work(
        **msgspec.to_builtins(report.next),
        input_shards=report.input_shards,
    )
    if report.next.number > checkpoint.furthest:
        checkpoint.furthest, checkpoint.rewinds = report.next.number, 0
    job.enter_stage(stage_of(job.work), IndexSet.parse(report.done).below(report.next.tasks))
    if checkpoint.revising:
        revisions.conclude(job, checkpoint.revising, True, report.verdict)
