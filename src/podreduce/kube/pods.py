"""What a pod says about its attempt.

The worker container's status decides, not the pod's phase: that comes a second later, and never
if a sidecar lives on.
"""

import re

from podreduce.kube.api import Body, seconds_of
from podreduce.messages import shortened
from podreduce.schedule.world import Attempt, Obstacle, State
from podreduce.spec import names
from podreduce.spec.protocol import Failure, Reason, Report, decode_report

DELETED = Failure(Reason.DISRUPTED, "its pod was deleted")

_LONGEST_MESSAGE = 600
_STARTING = ("ContainerCreating", "PodInitializing")
_LOST_WITH_NODE = ("ContainerStatusUnknown", "Unknown")
_EVICTED_FOR_DISK = re.compile(
    "ephemeral local storage usage exceeds|local ephemeral storage limit|Usage of EmptyDir volume"
    f"|low on resource: ephemeral-storage.*Container {names.WORKER_CONTAINER} was using"
)


def attempt_of(pod: Body) -> Attempt | None:
    """None for a pod that lacks an attempt's labels."""
    metadata = pod["metadata"]
    try:
        kind = metadata["labels"][names.TASK_KIND_LABEL]
        stage, epoch, index, number = (
            int(metadata["labels"][label])
            for label in (
                names.STAGE_LABEL,
                names.EPOCH_LABEL,
                names.TASK_INDEX_LABEL,
                names.ATTEMPT_LABEL,
            )
        )
    except (KeyError, ValueError):
        return None
    worker = _worker_state(pod)
    run = worker.get("terminated") or worker.get("running")
    report = _final_report(pod, worker.get("terminated"))
    state = State.ENDED if report is not None else State.RUNNING if run else State.WAITING
    return Attempt(
        name=metadata["name"],
        uid=metadata["uid"],
        kind=kind,
        stage=stage,
        epoch=epoch,
        index=index,
        number=number,
        state=state,
        node=pod["spec"].get("nodeName"),
        placed_at=seconds_of(_condition(pod, "PodScheduled", "True").get("lastTransitionTime")),
        started_at=seconds_of(run and run.get("startedAt")),
        ended_at=seconds_of(run and run.get("finishedAt")),
        report=report or Report(),
        obstacle=_obstacle(pod, worker) if state is State.WAITING else None,
        leaving="deletionTimestamp" in metadata,
    )


def _worker_state(pod: Body) -> Body:
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((s.get("state", {}) for s in statuses if s["name"] == names.WORKER_CONTAINER), {})


def _condition(pod: Body, kind: str, status: str) -> Body:
    conditions = pod.get("status", {}).get("conditions", [])
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, status)), {})


def _final_report(pod: Body, ending: Body | None) -> Report | None:
    if ending is None:
        has_failed = pod.get("status", {}).get("phase") == "Failed"
        if not has_failed and "deletionTimestamp" not in pod["metadata"]:
            return None
        unstarted = Failure(Reason.CRASHED, "its pod failed before the task could start")
        return Report(failure=_disruption(pod) or unstarted)

    report = decode_report(ending.get("message", ""))
    if ending["exitCode"] == 0:
        return report or Report()
    if ending.get("reason") == "OOMKilled":
        return Report(failure=Failure(Reason.OUT_OF_MEMORY, "it was killed for lack of memory"))
    own = report.failure if report else None
    if own and own.reason != Reason.DISRUPTED:
        return Report(failure=own)
    return Report(failure=_disruption(pod) or own or _crash(ending))


def _disruption(pod: Body) -> Failure | None:
    status = pod.get("status", {})
    if "reason" in status:  # the kubelet evicted or rejected it
        message = status.get("message", "")
        reason = Reason.DISK_FULL if _EVICTED_FOR_DISK.search(message) else Reason.DISRUPTED
        return Failure(reason, shortened(f"{status['reason']}: {message}".strip()))
    is_ending = "deletionTimestamp" in pod["metadata"] or status.get("phase") == "Failed"
    if is_ending and (target := _condition(pod, "DisruptionTarget", "True")):
        return Failure(Reason.DISRUPTED, shortened(target.get("message") or DELETED.message))
    return DELETED if "deletionTimestamp" in pod["metadata"] else None


def _crash(ending: Body) -> Failure:
    if ending.get("reason") in _LOST_WITH_NODE:
        return Failure(Reason.DISRUPTED, "its node lost the container")
    # Where there is no report, the kubelet gives the end of the log.
    last_words = ending.get("message", "").strip()[-_LONGEST_MESSAGE:]
    message = f"it exited with status {ending['exitCode']}"
    return Failure(Reason.CRASHED, f"{message}: {last_words}" if last_words else message)


def _obstacle(pod: Body, worker: Body) -> Obstacle | None:
    if unscheduled := _condition(pod, "PodScheduled", "False"):
        verdict = unscheduled.get("message", "")
        queued = unscheduled.get("reason") == "SchedulingGated" or _could_fit_later(verdict)
        return Obstacle(shortened(verdict.partition(" preemption:")[0]), queued)
    waiting = worker.get("waiting", {})
    if waiting.get("reason", _STARTING[0]) in _STARTING:
        return None
    return Obstacle(shortened(f"{waiting['reason']}: {waiting.get('message', '')}"))


def _could_fit_later(verdict: str) -> bool:
    """The scheduler looks for pods to preempt only on nodes where their going would make room."""
    if "No preemption victims" in verdict:
        return True
    is_full = "Insufficient" in verdict or "Too many pods" in verdict
    return is_full and "Preemption is not helpful" not in verdict
