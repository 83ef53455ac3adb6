"""One pass of the master over one job."""

from podreduce.scheduler import cleanup, launches, lifecycle, outcomes, revisions, stops
from podreduce.scheduler.state import JobState
from podreduce.scheduler.summary import summarize
from podreduce.scheduler.world import Decision, World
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
    revisions.steer(job)
    cleanup.steer(job)

    stop = stops.choose(job)
    start = launches.choose(job)
    summarize(job)

    settled = not job.wants_attempts and (job.is_cleaning or job.status.ended)
    if world.deleted_at is not None:
        settled = settled and job.checkpoint.purging
    expiry = lifecycle.expiry(job) if settled else None
    if expiry is not None:
        job.set_timer(expiry)
    return Decision(
        status=job.status,
        store_first=_milestone(job.status) != _milestone(status) or any(a.live for a in stop),
        start=start,
        stop=stop,
        wake_at=job.wake_at,
        settled=settled,
        expired=expiry is not None and job.has_passed(expiry),
    )


def _milestone(status: JobStatus) -> tuple[object, ...]:
    """What attempts rely on. It must be stored before one starts, so that two masters agree."""
    return status.ended, status.phase is None, status.checkpoint.stage, status.checkpoint.epoch
