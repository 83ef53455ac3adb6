"""The retry policy: what happens after each class of failure.

- A fatal failure, such as a missing input, fails the job at once, since a retry would repeat it.
- `UserError`, `Crashed`, `Stalled`, `DiskFull` and `StoreUnavailable` count against `maxAttempts`.
  The task is retried after a backoff that doubles each time, up to a minute. All but `UserError`
  may be the node's fault, so new pods avoid that node.
- `Disrupted` means that the pod was deleted, evicted or lost with its node. It does not count, and
  the task is retried at once. A backoff applies only after several attempts.
- `OutOfMemory` doubles the task's memory, up to `maxMemory`. From there on it counts.
- `OutputLost` means that the attempt could not read what an earlier task wrote. It does not count.
  The job rewinds to run that task again, in a new epoch.
- `SchemaWidened` rewinds too, to rewrite Parquet parts, but is not shown as a failure.
- `TooEarly` is from a seal that release 0.2 started before an upgrade. It does not count.

Each rewind, and each retry with more memory, gets a line in `status.repeats`.
"""

from msgspec.structs import replace

from podreduce.common.messages import shortened
from podreduce.scheduler import nodes
from podreduce.scheduler.stages import PLAN, stage_of
from podreduce.scheduler.state import JobState, as_datetime
from podreduce.scheduler.world import Attempt
from podreduce.spec.names import function_name, task_name
from podreduce.spec.protocol import MESSAGE_BYTES, Failure, Reason
from podreduce.spec.quantity import format_bytes, to_bytes
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import FailedAttempt, LostResults, Work

MOST_REWINDS = 10  # since the job last reached a new stage
_REWINDS_WITH_THE_CACHE = 5
_MOST_LISTED = 5  # in `status.failures`
_LONGEST_BACKOFF_SECONDS = 60
_DISRUPTIONS_WITHOUT_BACKOFF = 5  # beyond that a node is probably rejecting pods in a loop
_LEAST_COMMIT_ATTEMPTS = 8  # giving up half-way leaves neither the old output nor the new
_MOST_PURGE_ATTEMPTS = 2
_DEFAULT_MEMORY_GROWTH = 4
_NODE_FAULTS = (Reason.CRASHED, Reason.DISK_FULL, Reason.STALLED, Reason.STORE_UNAVAILABLE)


def record(job: JobState, attempt: Attempt, failure: Failure) -> None:
    """Applies the policy to a failed attempt of a task that is not yet done."""
    failure = replace(failure, message=shortened(failure.message, MESSAGE_BYTES))
    if failure.reason == Reason.TOO_EARLY and job.stage.kind == "seal" and attempt.number == 0:
        job.update_retry_state(attempt)
    elif failure.reason == Reason.DISRUPTED:
        _add_to_status(job, attempt, failure)
        excess = attempt.number - job.first_attempt - _DISRUPTIONS_WITHOUT_BACKOFF
        job.update_retry_state(
            attempt, not_before=_backoff_end(job, attempt, excess) if excess > 0 else 0
        )
    elif failure.reason == Reason.OUT_OF_MEMORY:
        _record_memory_kill(job, attempt, failure)
    elif failure.reason == Reason.SCHEMA_WIDENED and not job.is_cleaning:
        _rewind(job, attempt, failure)
    elif failure.reason == Reason.OUTPUT_LOST and not job.is_cleaning:
        _add_to_status(job, attempt, failure)
        _rewind(job, attempt, failure)
    else:
        _count_failure(job, attempt, failure)


def record_superseded(job: JobState, attempt: Attempt, failure: Failure) -> None:
    """Another attempt has finished the task, so this failure is shown but needs no retry."""
    if failure.reason != Reason.SCHEMA_WIDENED:
        _add_to_status(
            job, attempt, replace(failure, message=shortened(failure.message, MESSAGE_BYTES))
        )


def record_stuck(job: JobState, attempt: Attempt) -> None:
    """Records a pod that never started on its node. It does not count against `maxAttempts`."""
    cause = f": {attempt.obstacle.message}" if attempt.obstacle else ""
    _add_to_status(
        job, attempt, Failure(Reason.DISRUPTED, f"its pod did not start on this node{cause}")
    )
    nodes.avoid(job, attempt)


def memory_for(job: JobState, index: int) -> int:
    return max(job.base_memory(), job.retry_state(index).memory)


def _record_memory_kill(job: JobState, attempt: Attempt, failure: Failure) -> None:
    had, most = memory_for(job, attempt.index), job.spec.max_memory
    ceiling = _DEFAULT_MEMORY_GROWTH * job.base_memory() if most is None else to_bytes(most)
    message = f"{failure.message} (its limit was {format_bytes(had)})"
    if had < ceiling:
        _add_to_status(job, attempt, Failure(failure.reason, message))
        job.update_retry_state(attempt, memory=(more := min(2 * had, ceiling)))
        job.note_repeat(
            f"Runs {_task(job, attempt)} again with {format_bytes(more)} of memory, since "
            f"{format_bytes(had)} was too little."
        )
    else:
        advice = "raise the memory limit or maxMemory"
        _count_failure(job, attempt, Failure(failure.reason, f"{message}; {advice}"))


def _count_failure(job: JobState, attempt: Attempt, failure: Failure) -> None:
    """Counts the failure against `maxAttempts`, and then sets a backoff or gives up."""
    _add_to_status(job, attempt, failure)
    if failure.reason in _NODE_FAULTS:
        nodes.avoid(job, attempt)
    counted_failures = job.retry_state(attempt.index).counted_failures + 1
    job.update_retry_state(
        attempt,
        counted_failures=counted_failures,
        not_before=_backoff_end(job, attempt, counted_failures),
    )
    if (job.is_cleaning or not failure.fatal) and (  # a second cleanup may have other keys
        counted_failures < _allowed_attempts(job) or _has_other_live_attempt(job, attempt)
    ):
        return
    if job.is_cleaning:
        job.abandon_cleanup()
    elif failure.fatal and not job.stage.is_work:
        job.fail(failure.reason, failure.message)
    else:
        times = f" {counted_failures} times" if counted_failures > 1 else ""
        when = times + (f" in round {job.stage.round:,}" if job.stage.round else "")
        job.fail(failure.reason, f"{_task(job, attempt)} failed{when}: {failure.message}")


def _has_other_live_attempt(job: JobState, attempt: Attempt) -> bool:
    """Whether another attempt of the same task is live, and so may yet finish it."""
    return any(other.index == attempt.index for other in job.live_attempts())


def _allowed_attempts(job: JobState) -> int:
    if job.checkpoint.purging:
        return _MOST_PURGE_ATTEMPTS
    if job.stage.kind == "commit":
        return max(job.spec.max_attempts, _LEAST_COMMIT_ATTEMPTS)
    return job.spec.max_attempts


def _backoff_end(job: JobState, attempt: Attempt, failures: int) -> float:
    delay = job.world.defaults.backoff_seconds * 2.0 ** min(failures - 1, 16)
    return round(_ended_at(job, attempt) + min(delay, _LONGEST_BACKOFF_SECONDS), 1)


def _rewind(job: JobState, attempt: Attempt, failure: Failure) -> None:
    """Runs the tasks whose output is lost again, in a new epoch.

    If a seal or the commit misses the output of its own stage, the job returns straight to those
    tasks. Otherwise it returns to the plan, because the master does not know the job's graph, and
    so cannot tell which other stages must run again.
    """
    checkpoint, work = job.checkpoint, job.checkpoint.work
    if checkpoint.rewinds >= MOST_REWINDS:
        job.update_retry_state(attempt)
        trouble = "The Parquet schema keeps changing, so give the job a `schema`"
        if failure.reason == Reason.OUTPUT_LOST:
            trouble = "Working data keeps being lost"
        job.fail(failure.reason, f"{trouble}: {failure.message}")
        return
    checkpoint.rewinds += 1
    lost_stage = failure.stage
    if lost_stage is None:  # a seal or the commit does not name its own stage
        lost_stage = work.number if work else PLAN.number
    is_latest = work and lost_stage == work.number
    job.note_repeat(_why_again(failure, work if is_latest else None))
    found_by_own_seal = is_latest and job.stage.kind in ("seal", "commit")
    if found_by_own_seal and failure.lost and not has_repeated_losses(job):
        # Nothing has read these results, so no plan is needed to tell what else must run.
        done = IndexSet.parse(failure.lost).complement(job.work.tasks)
        job.start_epoch_at(stage_of(job.work), done)
    else:
        checkpoint.loss = LostResults(stage=lost_stage, tasks=failure.lost)
        job.start_epoch_at(PLAN)


def _why_again(failure: Failure, work: Work | None) -> str:
    """`work` is the stage whose tasks run again, if it is the one that the master knows."""
    tasks = "tasks of an earlier stage, and all after them,"
    if work:
        count = len(IndexSet.parse(failure.lost).below(work.tasks)) or work.tasks
        tasks = f"{count:,} of {work.tasks:,} {function_name(work.kind, work.label)} tasks"
    if failure.reason == Reason.SCHEMA_WIDENED:
        return f"Runs {tasks} again to widen the output's schema. {failure.message}."
    return f"Runs {tasks} again, since working data was lost. {failure.message}."


def has_repeated_losses(job: JobState) -> bool:
    """Whether to stop trusting the cache, whose damaged entries are found one rewind at a time."""
    return job.checkpoint.rewinds > _REWINDS_WITH_THE_CACHE


def _add_to_status(job: JobState, attempt: Attempt, failure: Failure) -> None:
    entry = FailedAttempt(
        task=_task(job, attempt),
        attempt=attempt.number,
        reason=str(failure.reason),
        message=failure.message,
        pod=attempt.name,
        node=attempt.node,
        time=as_datetime(_ended_at(job, attempt)),
    )
    job.status.failures = [*job.status.failures, entry][-_MOST_LISTED:]
    job.status.retries = (job.status.retries or 0) + 1


def _ended_at(job: JobState, attempt: Attempt) -> float:
    # A node's clock may be ahead of the master's.
    return job.now if attempt.ended_at is None else min(attempt.ended_at, job.now)


def _task(job: JobState, attempt: Attempt) -> str:
    return task_name(job.stage.kind, job.stage.label, attempt.index)
