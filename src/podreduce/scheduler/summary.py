"""Filling in the status fields that are for people: the phase, the counts and the message."""

from podreduce.common.messages import shortened
from podreduce.scheduler.lifecycle import first_obstacle
from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import State
from podreduce.spec.names import WORK_KINDS, TaskKind
from podreduce.spec.protocol import MESSAGE_BYTES
from podreduce.spec.status import Holdup, Phase, TaskCount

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
    if job.checkpoint.work and job.stage.kind != "plan":
        _count_tasks(job)
    is_at_a_step = job.stage.is_work or job.stage.kind == "seal"
    status.step = job.work.steps if is_at_a_step else ""
    status.round = job.stage.round or None
    if not status.ended and status.phase != "Suspended":
        status.phase = _phase(job)
        status.holdup, status.message = _holdup(job)


def _count_tasks(job: JobState) -> None:
    status, work, counts = job.status, job.work, {}
    for kind, earlier, later in zip(WORK_KINDS, work.earlier, work.later, strict=True):
        own = work.tasks if kind == work.kind else 0
        done = min(own, len(job.done)) if job.stage.is_work else own
        counts[kind] = TaskCount(done=earlier + done, total=earlier + own + later)
    status.tasks = {kind: count for kind, count in counts.items() if count.total}
    status.maps, status.reduces = str(counts["map"]), str(counts["reduce"])
    status.merges = str(status.tasks.get("merge", ""))


def _phase(job: JobState) -> Phase:
    if job.stage.kind == "plan":
        begun = any(attempt.state is not State.WAITING for attempt in job.current_attempts())
        has_run = job.checkpoint.retry_states or job.checkpoint.code
        return "Planning" if begun or has_run else "Pending"
    return _PHASES[job.work.kind if job.stage.kind == "seal" else job.stage.kind]


def _holdup(job: JobState) -> tuple[Holdup | None, str]:
    if obstacle := first_obstacle(job):
        cause = shortened(obstacle.message, MESSAGE_BYTES)
        if obstacle.queued:
            return "Queued", f"Waiting: {cause}"
        return "CannotStart", f"A pod cannot start: {cause}"
    if job.status.current_failures and any(
        s.counted_failures or s.memory for s in job.checkpoint.retry_states.values()
    ):
        latest = job.status.current_failures[-1]
        return "Retrying", f"Retrying {latest.task}: {latest.message}"
    return None, ""


def format_duration(seconds: float) -> str:
    """As kubectl shows ages: `41s`, `3m5s`, `2h10m`."""
    minutes, rest = divmod(max(0, int(seconds)), 60)
    if minutes < 60:
        return f"{minutes}m{rest}s" if minutes else f"{rest}s"
    return f"{minutes // 60}h{minutes % 60}m"
