"""Reading an attempt's state, and the class of its failure, from its pod.

An attempt leaves its report in the container's termination message. Without a report, the pod's
status tells whether it ran out of memory, was disrupted or crashed. The worker container's status
decides, not the pod's phase: the phase changes a second later, and never if a sidecar lives on.
"""

import re
from contextlib import suppress

from pydantic_core import from_json, to_json

from podreduce.common.messages import shortened
from podreduce.scheduler.kube.api import Body, seconds_of
from podreduce.scheduler.world import Attempt, Obstacle, State
from podreduce.spec import names
from podreduce.spec.protocol import READINESS_DELAY_SECONDS, Failure, Reason, Report, decode_report

DELETED = Failure(Reason.DISRUPTED, "its pod was deleted")

_LONGEST_MESSAGE = 600
_SHORTEST_CUT = 700
_KILLED = 137
_STARTING = ("ContainerCreating", "PodInitializing")
_LOST_WITH_NODE = ("ContainerStatusUnknown", "Unknown")
_EVICTED_FOR_DISK = re.compile(
    "ephemeral local storage usage exceeds|local ephemeral storage limit|Usage of EmptyDir volume"
    # The kubelet names each container that is above its request, so with none it names ours too.
    f"|low on resource: ephemeral-storage.*Container {names.WORKER_CONTAINER} was using [^,]*, "
    "request is (?!0,)"
)


def attempt_of(pod: Body) -> Attempt | None:
    """The attempt that the pod runs, or None if the pod lacks an attempt's labels."""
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
        avoids_nodes=names.AVOIDS_ANNOTATION in metadata.get("annotations", {}),
        offered_at=_offered_at(pod, worker.get("running")),
        leaving="deletionTimestamp" in metadata,
    )


def _offered_at(pod: Body, running: Body | None) -> float | None:
    """A worker that was ready, and is no longer, has calls to share (`worker/readiness.py`).

    Unlike `Ready`, this condition does not turn false when the pod's node is lost.
    """
    since = seconds_of(_condition(pod, "ContainersReady", "False").get("lastTransitionTime"))
    started = seconds_of((running or {}).get("startedAt"))
    statuses = pod.get("status", {}).get("containerStatuses", [])
    is_ready = any(s["name"] == names.WORKER_CONTAINER and s.get("ready") for s in statuses)
    was_ready = since and started and since >= started + READINESS_DELAY_SECONDS
    return since if was_ready and not is_ready else None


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

    report = _report_in(ending.get("message", ""))
    if ending["exitCode"] == 0 and not (report and report.failure):
        return report or Report()
    if ending.get("reason") == "OOMKilled":
        return Report(failure=Failure(Reason.OUT_OF_MEMORY, "it was killed for lack of memory"))
    own = report.failure if report else None
    if own and own.reason != Reason.DISRUPTED:
        return Report(failure=own)
    return Report(failure=_disruption(pod) or own or _crash(ending))


def _report_in(message: str) -> Report | None:
    """Also reads a truncated report, since all of a pod's containers share 12 KiB of messages."""
    if (report := decode_report(message)) or len(message) < _SHORTEST_CUT:
        return report
    with suppress(ValueError):
        return decode_report(to_json(from_json(message, allow_partial="trailing-strings")))
    return None


def _disruption(pod: Body) -> Failure | None:
    status = pod.get("status", {})
    if "reason" in status:  # the kubelet evicted or rejected it
        message = status.get("message", "")
        reason = Reason.DISK_FULL if _EVICTED_FOR_DISK.search(message) else Reason.DISRUPTED
        return Failure(reason, shortened(f"{status['reason']}: {message}".strip()))
    is_ending = "deletionTimestamp" in pod["metadata"] or status.get("phase") == "Failed"
    # The second is how Kueue marks a pod that it preempts.
    target = _condition(pod, "DisruptionTarget", "True") or _condition(
        pod, "TerminationTarget", "True"
    )
    if is_ending and target:
        return Failure(Reason.DISRUPTED, shortened(target.get("message") or DELETED.message))
    return DELETED if "deletionTimestamp" in pod["metadata"] else None


def _crash(ending: Body) -> Failure:
    if ending.get("reason") in _LOST_WITH_NODE:
        return Failure(Reason.DISRUPTED, "its node lost the container")
    if ending["exitCode"] == _KILLED:  # containerd does not always say that it was for memory
        return Failure(Reason.OUT_OF_MEMORY, "it was killed, most likely for lack of memory")
    # Where there is no report, the kubelet gives the end of the log.
    log_tail = ending.get("message", "").strip()[-_LONGEST_MESSAGE:]
    message = f"it exited with status {ending['exitCode']}"
    return Failure(Reason.CRASHED, f"{message}: {log_tail}" if log_tail else message)


def _obstacle(pod: Body, worker: Body) -> Obstacle | None:
    if any(
        gate["name"].startswith("kueue.x-k8s.io/")
        for gate in pod["spec"].get("schedulingGates", ())
    ):
        queue = pod["metadata"]["labels"].get(names.QUEUE_LABEL, "")
        return Obstacle(f"Kueue has not yet admitted its pod to the queue {queue}", queued=True)
    if unscheduled := _condition(pod, "PodScheduled", "False"):
        verdict = unscheduled.get("message", "")
        queued = unscheduled.get("reason") == "SchedulingGated" or _could_fit_later(verdict)
        return Obstacle(
            shortened(verdict.partition(" preemption:")[0]),
            queued,
            needs_a_node=unscheduled.get("reason") != "SchedulingGated",
        )
    waiting = worker.get("waiting", {})
    if waiting.get("reason", _STARTING[0]) in _STARTING:
        return None
    return Obstacle(shortened(f"{waiting['reason']}: {waiting.get('message', '')}"))


def _could_fit_later(verdict: str) -> bool:
    """Whether the pod would fit a node once other pods end, going by kube-scheduler's message.

    kube-scheduler looks for pods to preempt only on nodes where removing them would make room.
    """
    if "No preemption victims" in verdict:
        return True
    is_full = "Insufficient" in verdict or "Too many pods" in verdict
    return is_full and "Preemption is not helpful" not in verdict
