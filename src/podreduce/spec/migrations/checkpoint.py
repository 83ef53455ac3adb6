"""Reading a status whose checkpoint has version 1, from when every job was a line of steps.

Its working data cannot be read any more, so an unfinished job is planned again from its frozen
code. A commit may have begun, and a cleanup needs no working data, so those two continue.
"""

from collections.abc import Mapping
from typing import Any

from podreduce.spec.protocol import CLEANUP_STAGE

_KEPT = ("stops", "earlierSeconds", "avoidedNodes", "resumed", "purging", "cleaningSince")
_OF_THE_STAGE = ("done", "setbacks", "blockedSince")
_COUNTS = {"map": "maps", "merge": "merges", "reduce": "reduces"}


def from_version_1(status: Mapping[str, Any]) -> dict[str, Any]:
    status = _without_revising(status)
    old = status["checkpoint"]
    new = {name: old[name] for name in _KEPT if name in old}
    new |= {"version": 2, "code": old.get("revision") or next(iter(old.get("manifests", ())), "")}
    stage, epoch, cleanup = old.get("stage", 0), old.get("epoch", 0), _cleanup_stage(old)
    if stage == cleanup:
        new |= {name: old[name] for name in _OF_THE_STAGE if name in old}
        new |= {"stage": CLEANUP_STAGE, "kind": "cleanup", "epoch": epoch}
    elif stage == cleanup - 1 and old.get("steps"):
        new |= {name: old[name] for name in _OF_THE_STAGE if name in old}
        new |= {"stage": stage, "kind": "commit", "epoch": epoch}
    else:
        new["epoch"] = epoch + 1
    tasks = {
        kind: dict(zip(("done", "total"), map(int, status[name].split("/")), strict=True))
        for kind, name in _COUNTS.items()
        if status.get(name)
    }
    return {**status, "tasks": tasks, "checkpoint": new}


def _cleanup_stage(checkpoint: Mapping[str, Any]) -> int:
    """After the plan, each wave of maps, merges or reduces had two stages: itself and its seal."""
    steps = checkpoint.get("steps", ())
    return 1 + 2 * sum(
        bool(step.get(wave)) for step in steps for wave in ("maps", "merges", "reducers")
    )


def _without_revising(status: Mapping[str, Any]) -> Mapping[str, Any]:
    """A job whose new code was being checked gets its earlier state back, for a new check."""
    checkpoint = status["checkpoint"]
    if not (saved := checkpoint.get("revising")):
        return status
    condition = saved["condition"]
    return {
        **status,
        "phase": condition["type"],
        "message": condition["message"],
        "conditions": [condition],
        "failures": saved.get("failures", []),
        "checkpoint": {**checkpoint, "stage": saved["stage"], "epoch": checkpoint["epoch"] + 1},
    }
