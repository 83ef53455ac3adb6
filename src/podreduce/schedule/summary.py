"""The parts of the status that are there for people."""

from podreduce.messages import shortened
from podreduce.schedule.lifecycle import first_obstacle
from podreduce.schedule.state import JobState
from podreduce.schedule.world import State
from podreduce.spec.names import TaskKind
from podreduce.spec.protocol import MESSAGE_BYTES
from podreduce.spec.status import Holdup, Phase

_PHASES: dict[TaskKind, Phase] = {
    "map": "Mapping",
    "merge": "Merging",
    "reduce": "Reducing",
    "commit": "Committing",
}


def summarize(job: JobState) -> None:
    status = job.status
    job.checkpoint.done = str(job.done)
    status.retries = status.retries or 0
    if job.checkpoint.purging:
        if not status.ended:
            status.message, status.holdup = "Being deleted", None
        return
    if job.checkpoint.steps and not job.checkpoint.revising:
        status.merges = _progress(job, "merge").removeprefix("0/0")
        status.maps, status.reduces = _progress(job, "map"), _progress(job, "reduce")
    if not status.ended and status.phase != "Suspended":
        status.phase = _phase(job)
        status.holdup, status.message = _holdup(job)


def _progress(job: JobState, kind: TaskKind) -> str:
    position = job.checkpoint.stage
    finished = sum(stage.tasks for stage in job.stages[:position] if stage.kind == kind)
    finished += len(job.done) if job.stage.kind == kind else 0
    return f"{finished}/{sum(stage.tasks for stage in job.stages if stage.kind == kind)}"


def _phase(job: JobState) -> Phase:
    if job.stage.kind == "plan":
        begun = any(attempt.state is not State.WAITING for attempt in job.current_attempts())
        return "Planning" if begun or job.checkpoint.retry_states else "Pending"
    if job.stage.kind == "seal" and job.stage.goes_back_to is not None:
        return _PHASES[job.stages[job.stage.goes_back_to].kind]
    return _PHASES[job.stage.kind]


def _holdup(job: JobState) -> tuple[Holdup | None, str]:
    if obstacle := first_obstacle(job):
        cause = shortened(obstacle.message, MESSAGE_BYTES)
        if obstacle.queued:
            return "Queued", f"Waiting: {cause}"
        return "CannotStart", f"A pod cannot start: {cause}"
    if job.status.failures and any(
        s.spent or s.memory for s in job.checkpoint.retry_states.values()
    ):
        latest = job.status.failures[-1]
        return "Retrying", f"Retrying {latest.task}: {latest.message}"
    return None, ""


def format_duration(seconds: float) -> str:
    """As kubectl shows ages: `41s`, `3m5s`, `2h10m`."""
    minutes, rest = divmod(max(0, int(seconds)), 60)
    if minutes < 60:
        return f"{minutes}m{rest}s" if minutes else f"{rest}s"
    return f"{minutes // 60}h{minutes % 60}m"
