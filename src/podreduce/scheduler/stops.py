"""Choosing the attempts to stop and remove.

The master keeps the live attempts that can still finish a task, and removes the rest: those that
have ended, lost to another attempt, belong to an earlier epoch or are stuck. The checkpoint records
why each live one was stopped, because the attempt itself cannot tell that from losing its pod.
"""

from collections.abc import Sequence

from podreduce.scheduler import failures, launches, nodes, sharing
from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Attempt
from podreduce.spec.stops import StopReason, with_stops


def choose(job: JobState) -> list[Attempt]:
    live = job.live_attempts()
    wanted = launches.within_parallelism(job, live) if job.wants_attempts else []
    replaced = dict.fromkeys(nodes.give_up_avoiding(job), StopReason.NO_NODE)
    replaced |= dict.fromkeys(_stuck(job, wanted), StopReason.STUCK)
    backups = sharing.kept(job, launches.spare_slots(job))
    kept = {a.uid for a in (*wanted, *backups)} - job.world.outdated - set(replaced)
    for attempt in live:
        if attempt.uid not in kept:
            job.update_retry_state(attempt)  # so that its end is not recorded as `Disrupted`
    failed_pod = _pod_that_failed_the_job(job)
    unwanted = [
        attempt
        for attempt in job.world.attempts
        if not attempt.leaving
        and attempt.uid not in kept
        and (attempt.live or attempt.name != failed_pod)
        and not _is_ahead(job, attempt)
    ]
    stopped = (each for each in unwanted if each.live and not each.is_sharing)
    if reasons := {a.id: replaced.get(a.uid) or _reason(job, a) for a in stopped}:
        job.checkpoint.stops = with_stops(job.checkpoint.stops, reasons)
    return unwanted


def _stuck(job: JobState, wanted: Sequence[Attempt]) -> set[str]:
    stuck = set()
    for due, attempt in nodes.replacements_due(job):
        job.set_timer(due)
        if job.has_passed(due) and attempt in wanted:
            stuck.add(attempt.uid)
            if attempt.number >= job.retry_state(attempt.index).attempt:
                failures.record_stuck(job, attempt)
    return stuck


def _reason(job: JobState, attempt: Attempt) -> StopReason:
    if job.checkpoint.purging:
        return StopReason.DELETED
    if attempt.epoch < job.checkpoint.epoch:
        return StopReason.WENT_BACK
    is_current = attempt.stage == job.stage.number
    if attempt.stage < job.stage.number or (is_current and attempt.index in job.done):
        return StopReason.BEATEN
    if job.status.phase == "Failed":
        return StopReason.JOB_FAILED
    if job.status.phase == "Suspended":
        return StopReason.SUSPENDED
    if attempt.uid in job.world.outdated:
        return StopReason.RESIZED
    return StopReason.PARALLELISM


def _is_ahead(job: JobState, attempt: Attempt) -> bool:
    """Whether another master started it, from a newer status than this master has read."""
    return (attempt.epoch, attempt.stage) > (job.checkpoint.epoch, job.checkpoint.stage)


def _pod_that_failed_the_job(job: JobState) -> str | None:
    """This pod is kept, so that `kubectl logs` can show it."""
    if job.status.phase == "Failed" and job.status.failures and not job.checkpoint.purging:
        return job.status.failures[-1].pod
    return None
