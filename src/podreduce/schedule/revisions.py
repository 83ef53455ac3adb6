"""Giving a failed or suspended job mended code. A plan checks it, and says what can be kept.

The job then stands as it stood, failed or suspended, until it is asked to go on.
"""

from podreduce.schedule.stages import Stage, manifests_before
from podreduce.schedule.state import JobState
from podreduce.schedule.world import Attempt
from podreduce.spec.protocol import BegunStage, Revising
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import RevisionVerdict, SavedState


def is_under_way(job: JobState) -> bool:
    return job.checkpoint.revising is not None or _is_asked_for(job)


def steer(job: JobState) -> None:
    status, checkpoint = job.status, job.checkpoint
    if (saved := checkpoint.revising) and status.phase == "Failed" and not job.is_cleaning:
        _return_to_saved_stage(job, saved)
        conclude(job, saved, False, status.message)
    if _is_asked_for(job) and job.spec.revision:
        checkpoint.revising = SavedState(
            revision=job.spec.revision.id,
            stage=checkpoint.stage,
            done=str(job.done),
            condition=status.conditions[0],
            failures=status.failures,
            retries=status.retries or 0,
            start_time=status.start_time,
            earlier_seconds=checkpoint.earlier_seconds,
        )
        checkpoint.epoch += 1
        job.enter_stage(job.stages[0])
        job.go_on()


def for_the_plan(job: JobState) -> Revising | None:
    if not (saved := job.checkpoint.revising):
        return None
    stages = [
        BegunStage(
            stage.kind,
            stage.step,
            job.checkpoint.manifests[manifests_before(stage, job.stages) - 1],
            stage.tasks if stage.position < saved.stage else len(IndexSet.parse(saved.done)),
        )
        for stage in _begun(job, saved)
    ]
    return Revising(stages, bool(job.spec.revision and job.spec.revision.keep_finished))


def keep_stages(job: JobState, saved: SavedState, plan: Attempt, kept: int) -> None:
    job.checkpoint.revision = plan.uid
    if again := _begun(job, saved)[kept:]:
        job.go_back_to(again[0])
    else:
        _return_to_saved_stage(job, saved)


def conclude(job: JobState, saved: SavedState, accepted: bool, message: str) -> None:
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


def _is_asked_for(job: JobState) -> bool:
    revision, verdict = job.spec.revision, job.status.revision
    has_stopped = job.status.phase in ("Failed", "Suspended") and job.world.deleted_at is None
    return has_stopped and revision is not None and not (verdict and verdict.id == revision.id)


def _begun(job: JobState, saved: SavedState) -> list[Stage]:
    return [stage for stage in job.stages[: saved.stage + 1] if stage.kind in ("map", "reduce")]


def _return_to_saved_stage(job: JobState, saved: SavedState) -> None:
    job.checkpoint.epoch += 1
    job.enter_stage(job.stages[saved.stage], IndexSet.parse(saved.done))
