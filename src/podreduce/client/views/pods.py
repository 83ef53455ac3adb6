"""Converting a pod to the view of an attempt, by the same rules as the master."""

from typing import Any

from podreduce.client.views.attempts import AttemptView, Outcome
from podreduce.scheduler import State
from podreduce.scheduler.kube.api import seconds_of
from podreduce.scheduler.kube.pods import attempt_of
from podreduce.spec import names
from podreduce.spec.protocol import FIRST_SHARING_ATTEMPT

_OUTCOMES = {
    State.WAITING: Outcome.WAITING,
    State.RUNNING: Outcome.RUNNING,
    State.ENDED: Outcome.SUCCEEDED,
}


def view_of_pod(pod: dict[str, Any], now: float) -> AttemptView | None:
    """None for a pod that lacks an attempt's labels."""
    seen, labels = attempt_of(pod), pod["metadata"]["labels"]
    if seen is None or names.TASK_LABEL not in labels:
        return None
    started = seen.started_at or seconds_of(pod["metadata"]["creationTimestamp"]) or now
    attempt = AttemptView(
        uid=seen.uid,
        name=seen.name,
        task=labels[names.TASK_LABEL],
        number=seen.number,
        node=seen.node,
        started=started,
        until=seen.ended_at or (now if seen.live or seen.started_at else started),
        outcome=_OUTCOMES[seen.state],
        kind=seen.kind,
        id=seen.id,
        has_started=seen.started_at is not None,
        backup=labels.get(names.BACKUP_LABEL) == "true",
        is_sharing=seen.number >= FIRST_SHARING_ATTEMPT,
    )
    if seen.report.failure:
        attempt.fail(seen.report.failure)
    return attempt
