"""The pod that runs an attempt."""

import hashlib
import re

from podreduce.scheduler import Launch
from podreduce.scheduler.kube.api import Body
from podreduce.spec import names, protocol
from podreduce.spec.job import JobSpec
from podreduce.spec.pod import PodSettings
from podreduce.spec.protocol import Assignment
from podreduce.spec.quantity import format_bytes, to_bytes
from podreduce_operator.cleanup import with_optional_references
from podreduce_operator.settings import ChartSettings

RESOURCES_ANNOTATION = f"{names.GROUP}/resources"
SHORT_GRACE_SECONDS = 5

_FIXED_USER = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), 65532)
_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
# GKE Autopilot adds no node of these kinds for a pod that may not be evicted.
_ONLY_FOR_EVICTABLE = re.compile(r"cloud\.google\.com/(gke-spot|gke-provisioning|compute-class)")
_JOURNAL_GRACE_SECONDS = 30  # for a map or a reduce to upload the last of its journal
_LOST_NODE_SECONDS = 15  # Kubernetes would wait 300
_LOST_NODE_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_OFFER_PROBE = {
    "tcpSocket": {"port": protocol.READINESS_PORT},
    "initialDelaySeconds": protocol.READINESS_DELAY_SECONDS,
    "periodSeconds": 1,
    # A worker that has just exited fails a probe too, until the kubelet notices within a second.
    "failureThreshold": 3,
}
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def pod_for(launch: Launch, spec: JobSpec, image: str, settings: ChartSettings) -> Body:
    assignment = launch.assignment
    spec = with_optional_references(spec) if assignment.kind == "cleanup" else spec
    chosen = spec.pod_for(assignment.kind, assignment.label)
    spec = spec.revised() if assignment.revising else spec
    volumes, mounts = _volumes_and_mounts(assignment, spec)
    annotations = _eviction_annotations(chosen, settings) | chosen.annotations
    # GKE Autopilot refuses a pod that may not be evicted and has an affinity to other pods.
    may_avoid_pods = not (settings.is_autopilot and annotations.get(_SAFE_TO_EVICT) == "false")
    worker = {
        "name": names.WORKER_CONTAINER,
        "image": image,
        "imagePullPolicy": settings.image_pull_policy,
        "command": ["python", "-m", "podreduce.tasks"],
        "env": _environment(assignment, spec, image),
        "envFrom": _storage_settings(spec, settings) + chosen.env_from,
        "resources": _resources(launch, spec, settings),
        "volumeMounts": mounts,
        **({"readinessProbe": _OFFER_PROBE} if assignment.may_offer else {}),
        "terminationMessagePath": protocol.TERMINATION_LOG,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": assignment.name,
            "labels": _labels(assignment, chosen)
            | ({names.QUEUE_LABEL: spec.queue} if spec.queue else {}),
            "annotations": annotations
            | {RESOURCES_ANNOTATION: resources_digest(spec)}
            | (
                {names.AVOIDS_ANNOTATION: ",".join(launch.avoid_nodes)}
                if launch.avoid_nodes
                else {}
            ),
            "ownerReferences": [_owner(assignment)],
        },
        "spec": {
            "containers": [worker],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": _grace_seconds(assignment),
            "serviceAccountName": chosen.service_account_name or settings.worker_service_account,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "imagePullSecrets": settings.image_pull_secrets + chosen.image_pull_secrets,
            "priorityClassName": chosen.priority_class_name,
            "nodeSelector": chosen.node_selector,
            "runtimeClassName": chosen.runtime_class_name,
            "affinity": _affinity(launch, chosen, may_avoid_pods),
            "topologySpreadConstraints": chosen.topology_spread_constraints,
            "tolerations": _tolerations(chosen),
            "volumes": volumes,
            "securityContext": {
                "runAsNonRoot": True,
                **(_FIXED_USER if settings.fixes_user else {}),
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
                **settings.security_context,
            },
        },
    }


def resources_digest(spec: JobSpec) -> str:
    """A digest of the job's resources, which identifies pods from before they were edited."""
    return hashlib.sha256(
        spec.model_dump_json(include={"plan", "map", "reduce", "steps"}).encode()
    ).hexdigest()[:8]


def _grace_seconds(assignment: Assignment) -> int:
    return _JOURNAL_GRACE_SECONDS if assignment.kind in ("map", "reduce") else SHORT_GRACE_SECONDS


def _eviction_annotations(chosen: PodSettings, settings: ChartSettings) -> dict[str, str]:
    """Asks autoscalers not to evict the pod to pack nodes, or a long task might never end.

    GKE Autopilot would give each such pod a node of its own, and charge it a higher minimum.
    """
    annotations = {"karpenter.sh/do-not-disrupt": "true"}
    placement = f"{chosen.node_selector} {chosen.affinity}"
    if not (settings.is_autopilot or _ONLY_FOR_EVICTABLE.search(placement)):
        annotations[_SAFE_TO_EVICT] = "false"
    return annotations


def _owner(assignment: Assignment) -> Body:
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "name": assignment.job,
        "uid": assignment.job_uid,
        "controller": True,
    }


def _labels(assignment: Assignment, chosen: PodSettings) -> dict[str, str]:
    labels = {k: v for k, v in chosen.labels.items() if not k.startswith(f"{names.GROUP}/")}
    labels |= {
        names.JOB_LABEL: names.job_label(assignment.job),
        names.JOB_UID_LABEL: assignment.job_uid,
        names.TASK_LABEL: assignment.task,
        names.TASK_KIND_LABEL: assignment.kind,
        names.TASK_INDEX_LABEL: str(assignment.index),
        names.ATTEMPT_LABEL: str(assignment.attempt),
        names.STAGE_LABEL: str(assignment.stage),
        names.EPOCH_LABEL: str(assignment.epoch),
    }
    if assignment.manifest:
        labels[names.MANIFEST_LABEL] = assignment.manifest
    if assignment.backup:
        labels[names.BACKUP_LABEL] = "true"
    return labels


def _environment(assignment: Assignment, spec: JobSpec, image: str) -> list[Body]:
    spec_json = spec.to_json() if assignment.kind == "plan" else ""
    values = protocol.assignment_environment(assignment, spec_json)
    if not (spec.cache or spec.pod.volume_mounts):  # security monitors flag LD_PRELOAD
        values[protocol.UNTRACED_VARIABLE] = image
    fields = {protocol.UID_VARIABLE: "metadata.uid", protocol.NODE_VARIABLE: "spec.nodeName"}
    ours = [*values, *fields]
    return [
        *(variable for variable in spec.pod.env if variable.get("name") not in ours),
        *({"name": name, "value": value} for name, value in values.items()),
        *({"name": n, "valueFrom": {"fieldRef": {"fieldPath": f}}} for n, f in fields.items()),
    ]


def _storage_settings(spec: JobSpec, settings: ChartSettings) -> list[Body]:
    """The chart's settings come first, so that the Secret's override them."""
    name = spec.storage.secret_name
    has_defaults = settings.has_storage_config_map and name == names.STORAGE_SECRET
    kinds = ["configMapRef", "secretRef"] if has_defaults else ["secretRef"]
    return [{kind: {"name": name}} for kind in kinds if name]


def _volumes_and_mounts(assignment: Assignment, spec: JobSpec) -> tuple[list[Body], list[Body]]:
    ours: dict[str, Body] = {
        protocol.WORK_FOLDER: {"name": "podreduce-work", "emptyDir": {}},
        "/tmp": {"name": "podreduce-tmp", "emptyDir": {}},
    }
    if assignment.kind == "plan" and spec.code.config_map:
        # Optional, so that the plan starts and can say that the ConfigMap is missing.
        source = {"name": spec.code.config_map.name, "optional": True}
        ours[protocol.CONFIG_MAP_FOLDER] = {"name": "podreduce-code", "configMap": source}
    for mount in spec.pod.volume_mounts:
        ours.pop(mount.mount_path.rstrip("/"), None)
    volumes = [volume.to_fields() for volume in spec.pod.volumes]
    mounts = [mount.to_fields() for mount in spec.pod.volume_mounts]
    return (
        [*ours.values(), *volumes],
        [*({"name": volume["name"], "mountPath": path} for path, volume in ours.items()), *mounts],
    )


def _resources(launch: Launch, spec: JobSpec, settings: ChartSettings) -> Body:
    assignment = launch.assignment
    chosen = spec.resources_for(assignment.kind, assignment.label)
    merged = chosen.over(settings.resources)
    requests, limits = merged.requests, merged.limits
    if "memory" in requests:
        # A limit that has been doubled needs a node with room for it.
        usual = to_bytes(limits.get("memory", assignment.memory))
        request = to_bytes(requests["memory"]) * assignment.memory // usual
        requests["memory"] = format_bytes(min(request, assignment.memory))
    limits["memory"] = format_bytes(assignment.memory)
    return {"requests": requests, "limits": limits}


def _affinity(launch: Launch, chosen: PodSettings, may_avoid_pods: bool) -> Body | None:
    nodes, pods = [], []
    if launch.near:
        labels = [{"key": k, "operator": "In", "values": [v]} for k, v in launch.near.items()]
        nodes.append({"weight": 50, "preference": {"matchExpressions": labels}})
    if launch.avoid_nodes:
        others = [
            {"key": "metadata.name", "operator": "NotIn", "values": [node]}
            for node in launch.avoid_nodes
        ]
        nodes.append({"weight": 100, "preference": {"matchFields": others}})
    if (assignment := launch.assignment).backup and may_avoid_pods:
        slow = {names.JOB_UID_LABEL: assignment.job_uid, names.TASK_LABEL: assignment.task}
        term = {"labelSelector": {"matchLabels": slow}, "topologyKey": "kubernetes.io/hostname"}
        pods.append({"weight": 100, "podAffinityTerm": term})
    affinity = dict(chosen.affinity or {})
    for kind, added in (("nodeAffinity", nodes), ("podAntiAffinity", pods)):
        if added:
            own = affinity.get(kind) or {}
            affinity[kind] = own | {_PREFERRED: [*(own.get(_PREFERRED) or []), *added]}
    return affinity or None


def _tolerations(chosen: PodSettings) -> list[Body]:
    tolerated = [toleration.get("key") for toleration in chosen.tolerations]
    briefly = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": _LOST_NODE_SECONDS}
    ours = [{"key": taint, **briefly} for taint in _LOST_NODE_TAINTS if taint not in tolerated]
    return chosen.tolerations + ours
