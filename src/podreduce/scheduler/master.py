"""One pass of the master over one job."""

from podreduce.scheduler import cleanup, launches, lifecycle, outcomes, revisions, stops
from podreduce.scheduler.state import JobState
from podreduce.scheduler.summary import summarize
from podreduce.scheduler.world import Decision, World
from podreduce.spec.job import JobSpec
from podreduce.spec.status import JobStatus


def schedule(spec: JobSpec, status: JobStatus, world: World, now: float) -> Decision:
    """Records the attempts that have ended, and decides which to stop and to start.

    It changes none of its arguments. Like a Kubernetes controller, it is level-triggered: it looks
    at the attempts as they are, so seeing the same ones again changes nothing.
    """
    job = JobState(spec, status, world, now)
    lifecycle.start_or_resume_failed(job)
    lifecycle.suspend_or_resume(job)
    outcomes.record(job)
    lifecycle.suspend_or_resume(job)  # a commit that delayed a suspension may have rewound
    lifecycle.enforce_deadlines(job)
    revisions.advance(job)
    cleanup.advance(job)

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
        store_first=_shared_state(job.status) != _shared_state(status) or any(a.live for a in stop),
        start=start,
        stop=stop,
        wake_at=job.wake_at,
        settled=settled,
        expired=expiry is not None and job.has_passed(expiry),
    )


def _shared_state(status: JobStatus) -> tuple[object, ...]:
    """The part of the status that is stored before an attempt starts, so that two masters agree."""
    return status.ended, status.phase is None, status.checkpoint.stage, status.checkpoint.epoch
