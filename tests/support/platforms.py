"""What other controllers would not start, by their sources."""

from podreduce.spec.names import QUEUE_LABEL


def kueue_refuses(pod, covered=("cpu", "memory")):
    """`covered` is what the ClusterQueue has quotas for, by default as in Kueue's own sample."""
    resources = pod["spec"]["containers"][0]["resources"]
    asked = resources.get("requests", {}).keys() | resources.get("limits", {}).keys()
    return QUEUE_LABEL in pod["metadata"]["labels"] and bool(asked - set(covered))


def old_karpenter_ignores(pod):
    affinity = (pod["spec"].get("affinity") or {}).get("nodeAffinity", {})
    return any(word in str(affinity) for word in ("matchFields", "kubernetes.io/hostname"))


def autopilot_adds_no_node(pod):
    is_spot = "gke-spot" in f"{pod['spec']['nodeSelector']} {pod['spec']['affinity']}"
    annotations = pod["metadata"]["annotations"]
    return is_spot and annotations.get("cluster-autoscaler.kubernetes.io/safe-to-evict") == "false"
