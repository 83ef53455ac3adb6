"""A pod as the dashboard shows it, judged as the master judges it."""

from typing import Any

from podreduce.dashboard.attempts import Attempt, Outcome
from podreduce.schedule import State, pods
from podreduce.spec import names

_OUTCOMES = {
    State.WAITING: Outcome.WAITING,
    State.RUNNING: Outcome.RUNNING,
    State.ENDED: Outcome.SUCCEEDED,
}


def attempt_of(pod: dict[str, Any], now: float) -> Attempt | None:
    """None for a pod that lacks an attempt's labels."""
    seen, labels = pods.attempt_of(pod), pod["metadata"]["labels"]
    if seen is None or not {names.TASK_LABEL, names.TASK_KIND_LABEL} <= labels.keys():
        return None
    started = seen.started_at or pods.seconds_of(pod["metadata"]["creationTimestamp"]) or now
    attempt = Attempt(
        uid=seen.uid,
        name=seen.name,
        task=labels[names.TASK_LABEL],
        number=seen.number,
        node=seen.node,
        started=started,
        until=seen.ended_at or (now if seen.live or seen.started_at else started),
        outcome=_OUTCOMES[seen.state],
        kind=labels[names.TASK_KIND_LABEL],
        stage=seen.stage,
        index=seen.index,
        backup=labels.get(names.BACKUP_LABEL) == "true",
    )
    if seen.report.failure:
        attempt.fail(seen.report.failure)
    return attempt
