"""Replacing the code of a failed or suspended job with `spec.revision`.

The job's state is saved, and a plan checks the new code and says which finished tasks can be kept.
If that plan fails, the code is refused and the job returns to its saved stage. Either way the job
is then failed or suspended as before, until it is resumed.

A revision with `rerun`, which `--resume` makes, also replaces the inputs, the outputs' options and
the params. Its plan stores them, since a later revision takes its place in the spec.
"""

from podreduce.scheduler.stages import PLAN, stage_at
from podreduce.scheduler.state import JobState
from podreduce.spec.protocol import Failure, Report, Revising
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import RevisionVerdict, SavedState


def is_in_progress(job: JobState) -> bool:
    return job.checkpoint.revising is not None or _is_requested(job)


def advance(job: JobState) -> None:
    """Refuses a revision whose plan has failed, and starts the plan for a new one."""
    status, checkpoint = job.status, job.checkpoint
    if (saved := checkpoint.revising) and status.phase == "Failed" and not job.is_cleaning:
        _return_to_saved_stage(job, saved)
        conclude(job, saved, False, status.message)
    if _is_requested(job) and job.spec.revision:
        checkpoint.revising = SavedState(
            revision=job.spec.revision.id,
            stage=checkpoint.stage,
            kind=checkpoint.kind,
            done=str(job.done),
            condition=status.conditions[0],
            failures=status.failures,
            retries=status.retries or 0,
            start_time=status.start_time,
            earlier_seconds=checkpoint.earlier_seconds,
        )
        job.start_epoch_at(PLAN)
        job.set_pending()


def for_assignment(job: JobState) -> Revising | None:
    if not job.checkpoint.revising:
        return None
    revision = job.spec.revision
    return Revising(revision.keep_finished, bool(revision.rerun)) if revision else Revising(False)


def failure_in(job: JobState, report: Report) -> Failure | None:
    """A job keeps its worker image, whose plan may be too old to know of `rerun`."""
    saved, revision = job.checkpoint.revising, job.spec.revision
    is_asked = saved and revision and revision.rerun and saved.revision == revision.id
    if is_asked and not report.took_rerun:
        message = "Its worker image is too old for --resume. Use `podreduce resume`, or a new job."
        return Failure("OldImage", message, fatal=True)
    return None


def conclude(job: JobState, saved: SavedState, accepted: bool, message: str) -> None:
    """Records the verdict, and makes the job failed or suspended again."""
    status, condition = job.status, saved.condition
    job.checkpoint.revising, job.checkpoint.earlier_seconds = None, saved.earlier_seconds
    status.revision = RevisionVerdict(id=saved.revision, accepted=accepted, message=message)
    status.phase = "Failed" if condition.type == "Failed" else "Suspended"
    status.conditions, status.message, status.holdup = [condition], condition.message, None
    status.failures, status.retries, status.start_time = (
        saved.failures,
        saved.retries,
        saved.start_time,
    )
    status.completion_time = condition.last_transition_time if status.ended else None


def _is_requested(job: JobState) -> bool:
    revision, verdict = job.spec.revision, job.status.revision
    has_stopped = job.status.phase in ("Failed", "Suspended") and job.world.deleted_at is None
    return has_stopped and revision is not None and not (verdict and verdict.id == revision.id)


def _return_to_saved_stage(job: JobState, saved: SavedState) -> None:
    stage = stage_at(saved.stage, saved.kind, job.checkpoint.work)
    job.start_epoch_at(stage, IndexSet.parse(saved.done))
