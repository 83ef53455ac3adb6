"""Starting, suspending, resuming and timing out a job.

A failed job is resumed by a new resume token, and a suspended one by clearing `spec.suspend`.
Either returns to the plan, which checks which finished tasks are still valid. A commit is neither
suspended nor ended by `activeDeadlineSeconds`, since it may have begun to replace the output.
"""

from podreduce.common.messages import shortened
from podreduce.scheduler import revisions
from podreduce.scheduler.stages import PLAN
from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Obstacle
from podreduce.spec.protocol import MESSAGE_BYTES
from podreduce.spec.retries import RetryState

_MAY_NEVER_FIT_SECONDS = 3600


def start_or_resume_failed(job: JobState) -> None:
    status, checkpoint = job.status, job.checkpoint
    if not checkpoint.manifest:  # no working data ties the job to an image yet
        checkpoint.image = job.spec.image or job.world.defaults.image
    if status.phase is None:
        job.set_pending()
    if job.world.resume_token != checkpoint.resumed and not revisions.is_in_progress(job):
        checkpoint.resumed = job.world.resume_token
        if status.phase == "Failed" and not checkpoint.purging:
            _resume_failed(job)


def suspend_or_resume(job: JobState) -> None:
    status, checkpoint = job.status, job.checkpoint
    if status.ended or job.is_cleaning:
        return
    if violation := job.world.violation:
        job.fail(violation.reason, violation.message)
    elif revisions.is_in_progress(job):
        return
    elif status.phase == "Suspended":
        if not job.spec.suspend:
            _resume(job)
    elif job.spec.suspend and not _is_committing(job):
        status.phase = "Suspended"
        job.stop_the_clock()
        checkpoint.blocked_since = None
        job.set_condition("Suspended", "JobSuspended", "Suspended; finished tasks are kept")


def _resume_failed(job: JobState) -> None:
    checkpoint = job.checkpoint
    checkpoint.rewinds, checkpoint.blocked_since = 0, None
    if not checkpoint.manifest:
        checkpoint.epoch += 1
        checkpoint.retry_states = {
            index: RetryState(attempt=state.attempt, memory=state.memory)
            for index, state in checkpoint.retry_states.items()
        }
    _resume(job)


def _resume(job: JobState) -> None:
    """Returns to the plan, since inputs and a step's resources may have changed meanwhile."""
    job.set_pending()
    job.checkpoint.is_resumed = True
    if job.checkpoint.manifest:
        job.start_epoch_at(PLAN)
    job.checkpoint.resumed_epoch = job.checkpoint.epoch
    job.status.repeats = []
    if verdict := job.status.revision:
        job.status.revision = verdict.model_copy(update={"before_resume": True})
    job.status.failures = [
        failure.model_copy(update={"before_resume": True}) for failure in job.status.failures
    ]


def _is_committing(job: JobState) -> bool:
    # The master cannot see whether the commit has stored its intent, so it must let it finish.
    return job.stage.kind == "commit"


def enforce_deadlines(job: JobState) -> None:
    if not job.wants_attempts:
        return
    obstacle = blocking_obstacle(job)
    may_never_fit = obstacle is not None and _may_never_fit(job, obstacle)
    if obstacle and (may_never_fit or not obstacle.queued):
        if job.checkpoint.blocked_since is None:
            job.checkpoint.blocked_since = job.now
    # Replacing a pod must not restart the clock, or an image that no node can pull would never
    # fail the job.
    elif obstacle or job.is_running or not job.checkpoint.avoided_nodes:
        job.checkpoint.blocked_since = None
    if job.is_cleaning:
        return

    since, timeout = job.checkpoint.blocked_since, job.spec.start_deadline_seconds
    if obstacle and since is not None:
        cause = shortened(obstacle.message, MESSAGE_BYTES)
        if may_never_fit:
            timeout = max(timeout, _MAY_NEVER_FIT_SECONDS)
            cause += " It may be too large for every node."
        _fail_at(
            job, since + timeout, "CannotStart", f"No pod could start for {timeout} s: {cause}"
        )
    started, allowed = job.status.start_time, job.spec.active_deadline_seconds
    if started and allowed and not _is_committing(job) and not job.status.ended:
        message = f"The job ran for activeDeadlineSeconds ({allowed} s)"
        _fail_at(job, started.timestamp() + allowed, "DeadlineExceeded", message)


def _may_never_fit(job: JobState, obstacle: Obstacle) -> bool:
    """Whether a pod that waits for room may be too large for every node.

    Once a task of this stage has run with the same memory, the others are known to fit.
    """
    has_grown = any(state.memory for state in job.checkpoint.retry_states.values())
    is_untried = has_grown or not job.checkpoint.timed
    is_for_room = obstacle.queued and obstacle.needs_a_node
    return is_for_room and is_untried and not job.world.defaults.trusts_waits_for_room


def _fail_at(job: JobState, deadline: float, reason: str, message: str) -> None:
    if job.has_passed(deadline):
        job.fail(reason, message)
    else:
        job.set_timer(deadline)


def first_obstacle(job: JobState) -> Obstacle | None:
    """Why an attempt cannot start. One that needs a fix comes before one that needs only time."""
    obstacles = [attempt.obstacle for attempt in job.live_attempts()] + [job.world.refusal]
    return min(filter(None, obstacles), key=lambda obstacle: obstacle.queued, default=None)


def blocking_obstacle(job: JobState) -> Obstacle | None:
    """An obstacle blocks the job only while no attempt runs."""
    return None if job.is_running else first_obstacle(job)


def expiry(job: JobState) -> float | None:
    """When the job's time to live is over."""
    ended, time_to_live = job.status.completion_time, job.spec.ttl_seconds_after_finished
    if ended is None or time_to_live is None or job.world.deleted_at is not None:
        return None
    return ended.timestamp() + time_to_live
