"""What a pod shows of its attempt."""

from datetime import datetime
from typing import Any

from podreduce.dashboard.attempts import Attempt, Outcome
from podreduce.spec import names
from podreduce.spec.protocol import Failure, Reason, decode_report


def attempt_of(pod: dict[str, Any], now: float) -> Attempt | None:
    """None for a pod that lacks an attempt's labels."""
    metadata, status = pod["metadata"], pod.get("status", {})
    labels = metadata["labels"]
    try:
        task, kind = labels[names.TASK_LABEL], labels[names.TASK_KIND_LABEL]
        stage, index, number = (
            int(labels[label])
            for label in (names.STAGE_LABEL, names.TASK_INDEX_LABEL, names.ATTEMPT_LABEL)
        )
    except (KeyError, ValueError):
        return None
    states = {each["name"]: each.get("state") for each in status.get("containerStatuses", [])}
    state = states.get(names.WORKER_CONTAINER) or {}
    ran = state.get("terminated") or state.get("running") or {}
    attempt = Attempt(
        uid=metadata["uid"],
        name=metadata["name"],
        task=task,
        number=number,
        node=pod["spec"].get("nodeName"),
        started=_seconds(ran.get("startedAt")) or _seconds(metadata["creationTimestamp"]),
        until=_seconds(ran.get("finishedAt")) or now,
        outcome=Outcome.RUNNING if ran else Outcome.WAITING,
        kind=kind,
        stage=stage,
        index=index,
        backup=labels.get(names.BACKUP_LABEL) == "true",
    )
    if ran.get("exitCode") == 0:
        attempt.outcome = Outcome.SUCCEEDED
    elif "deletionTimestamp" in metadata:
        attempt.fail(Failure(Reason.DISRUPTED, "Its pod was deleted"))
    elif "exitCode" in ran:
        attempt.fail(_failure_of(ran))
    elif status.get("phase") == "Failed":
        attempt.until = attempt.started
        attempt.fail(Failure(Reason.DISRUPTED, status.get("message", "Its pod failed")))
    return attempt


def _failure_of(terminated: dict[str, Any]) -> Failure:
    report = decode_report(terminated.get("message", ""))
    if report and report.failure:
        return report.failure
    if terminated.get("reason") == "OOMKilled":
        return Failure(Reason.OUT_OF_MEMORY, "It was killed for using too much memory")
    return Failure(Reason.CRASHED, f"It exited with status {terminated['exitCode']}")


def _seconds(timestamp: str | None) -> float:
    """0 if there is none, which Kubernetes also writes as the start of 1970."""
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0
