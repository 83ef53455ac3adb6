"""Requesting ephemeral storage for a task in a way that its namespace accepts.

A LimitRange or a queue of Kueue may refuse a pod that requests disk. So the operator tries a
request, then a request with a limit, and then neither.
"""

from enum import Enum, auto

from podreduce.scheduler.kube.api import Body
from podreduce.spec import names
from podreduce.spec.quantity import format_bytes
from podreduce_operator.quota import Shortage

_DISK = "ephemeral-storage"


class DiskRequest(Enum):
    """The ways to ask for disk, in the order in which they are tried."""

    REQUEST = auto()
    LIMIT = auto()  # a LimitRange's default limit may be below the request
    NOTHING = auto()  # and so may its maximum

    @classmethod
    def given(cls, admitted: Body) -> "DiskRequest":
        """The first way to try. `admitted` is a dry run's result for a pod that asks for no disk.

        Kueue never admits a pod with a resource that its queue does not cover, and most cover only
        CPU and memory. A namespace's default queue shows only here, as a label.
        """
        is_queued = names.QUEUE_LABEL in admitted["metadata"]["labels"]
        return cls.NOTHING if is_queued and not specifies_disk(admitted) else cls.REQUEST

    def after(self, refusal: str) -> "DiskRequest | None":
        """What to try next, if this may be what was refused. A full quota only needs time."""
        shortage = Shortage.named_in(refusal)
        is_to_blame = _DISK in (" ".join(shortage.too_large) if shortage else refusal)
        return (
            DiskRequest(self.value + 1) if is_to_blame and self is not DiskRequest.NOTHING else None
        )

    def added_to(self, pod: Body, size: int) -> Body:
        worker, *others = pod["spec"]["containers"]
        resources = dict(worker["resources"])
        for part in {
            DiskRequest.REQUEST: ["requests"],
            DiskRequest.LIMIT: ["requests", "limits"],
        }.get(self, []):
            resources[part] = resources[part] | {_DISK: format_bytes(size)}
        containers = [worker | {"resources": resources}, *others]
        return pod | {"spec": pod["spec"] | {"containers": containers}}


def specifies_disk(pod: Body) -> bool:
    resources = pod["spec"]["containers"][0].get("resources", {})
    return _DISK in resources.get("requests", {}) | resources.get("limits", {})
