"""Pods in the shapes that kubelets really give them."""

from podreduce.spec import names

NUMBERS = (names.STAGE_LABEL, names.EPOCH_LABEL, names.TASK_INDEX_LABEL, names.ATTEMPT_LABEL)
USER_ERROR = '{"failure":{"reason":"UserError","message":"KeyError"}}'
RUNNING = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}


def pod(state=None, *, deleting=False, version=1, uid="u", **status):
    metadata = {"name": "p", "uid": uid, "resourceVersion": str(version)}
    metadata["labels"] = dict.fromkeys(NUMBERS, "1") | {names.TASK_KIND_LABEL: "map"}
    if deleting:
        metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    containers = [{"name": "sidecar", "state": RUNNING}]
    containers += [{"name": "worker", "state": state}] if state else []
    return {"metadata": metadata, "spec": {}, "status": {"containerStatuses": containers, **status}}


def exited(code, message="", reason="Error"):
    return {"terminated": {"exitCode": code, "message": message, "reason": reason}}
