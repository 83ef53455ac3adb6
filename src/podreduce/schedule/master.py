"""One pass of the master over one job."""

from podreduce.schedule import cleanup, early_seal, launches, lifecycle, outcomes
from podreduce.schedule.state import JobState
from podreduce.schedule.summary import summarize
from podreduce.schedule.world import Attempt, Decision, World
from podreduce.spec.job import JobSpec
from podreduce.spec.status import JobStatus


def schedule(spec: JobSpec, status: JobStatus, world: World, now: float) -> Decision:
    """Level-triggered: showing it the same attempts again changes nothing."""
    job = JobState(spec, status, world, now)
    lifecycle.start_or_resume(job)
    lifecycle.pause_or_go_on(job)
    outcomes.record(job)
    lifecycle.pause_or_go_on(job)  # a commit that held off a suspension may have gone back
    lifecycle.enforce_deadlines(job)
    cleanup.steer(job)

    stop = _unwanted_attempts(job)
    start = launches.choose(job)
    summarize(job)

    settled = not job.wants_attempts and (job.is_cleaning or job.status.ended)
    if world.deleted_at is not None:
        settled = settled and job.checkpoint.purging
    expired = settled and lifecycle.has_expired(job)
    return Decision(
        status=job.status,
        store_first=_milestone(job.status) != _milestone(status) or any(a.live for a in stop),
        start=start,
        stop=stop,
        wake_at=job.wake_at,
        settled=settled,
        expired=expired,
    )


def _milestone(status: JobStatus) -> tuple[object, ...]:
    """What attempts rely on. Two masters must agree on it before either starts one."""
    return status.ended, status.phase is None, status.checkpoint.stage, status.checkpoint.epoch


def _unwanted_attempts(job: JobState) -> list[Attempt]:
    live = job.live_attempts()
    wanted = launches.within_parallelism(job, live) if job.wants_attempts else []
    kept = {attempt.uid for attempt in (*wanted, *early_seal.kept(job))}
    for attempt in live:
        if attempt.uid not in kept:
            job.note_setback(attempt)  # so that its end is not taken for a disruption
    evidence = _pod_that_failed_the_job(job)
    return [
        attempt
        for attempt in job.world.attempts
        if not attempt.leaving
        and attempt.uid not in kept
        and (attempt.live or attempt.name != evidence)
        and not _is_ahead(job, attempt)
    ]


def _is_ahead(job: JobState, attempt: Attempt) -> bool:
    """Then another master started it, from a newer status than this one has read."""
    is_later = (attempt.epoch, attempt.stage) > (job.checkpoint.epoch, job.checkpoint.stage)
    return is_later and attempt not in early_seal.seals(job)


def _pod_that_failed_the_job(job: JobState) -> str | None:
    if job.status.phase == "Failed" and job.status.failures and not job.checkpoint.purging:
        return job.status.failures[-1].pod
    return None
