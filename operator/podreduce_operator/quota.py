"""Taking turns at a namespace's full ResourceQuota.

Kubernetes gives freed quota to whoever asks first, which would always be the job whose pod has just
ended. So a job whose pod is refused waits in a queue, and a job behind it does not even ask.
Control pods come first, then the jobs with the fewest pods, and then those that have waited
longest.

The queue is only in memory. After a restart, the next refusals fill it again.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from podreduce.scheduler.kube.api import Body
from podreduce.spec import names
from podreduce.spec.quantity import parse_quantity
from podreduce_operator.timing import Timing

_REFUSAL = re.compile(r"exceeded quota: (\S+), requested: (\S+), used: \S+, limited: (\S+)")


class Shortage(NamedTuple):
    """What a quota lacks for a pod, as its refusal says. Resources are named as in the quota."""

    quota: str
    resources: frozenset[str]
    too_large: frozenset[str]  # those of which the pod asks for more than the whole quota

    @classmethod
    def named_in(cls, refusal: str) -> "Shortage | None":
        if not (found := _REFUSAL.search(refusal)):
            return None
        asked, most = (dict(re.findall(r"([^,=]+)=([^,]+)", found[n])) for n in (2, 3))
        too_large = (n for n in asked if parse_quantity(asked[n]) > parse_quantity(most[n]))
        # A quota of no pods is how an administrator pauses a namespace, so a job waits for it.
        return cls(found[1], frozenset(asked), frozenset(too_large) - {"pods", "count/pods"})

    def is_used_by(self, pod: Body) -> bool:
        """Every pod uses CPU, memory and disk, but only some an extended resource such as a GPU."""
        limits = pod["spec"]["containers"][0]["resources"]["limits"]
        used = {"count/pods", *(f"requests.{name}" for name in limits)}
        return any("/" not in name or name in used for name in self.resources)


@dataclass
class _Wait:
    pod: Body
    shortage: Shortage
    since: float
    renewed_at: float
    holds_others_back: bool


@dataclass(eq=False)
class Member:
    """A job that uses the quota. `wake` has it try again within so many seconds."""

    live_pods: Callable[[], int]
    wake: Callable[[float], None]


class QuotaQueue:
    """The jobs of one namespace, and those of them that wait for its quota."""

    def __init__(self, timing: Timing) -> None:
        self._timing = timing
        self._members: set[Member] = set()
        self._waits: dict[Member, _Wait] = {}
        self._freed_at = 0.0

    def add(self, member: Member) -> None:
        self._members.add(member)

    def remove(self, member: Member) -> None:
        self._members.remove(member)
        self.stop_waiting(member)

    def shortage_ahead_of(self, member: Member, pod: Body) -> Shortage | None:
        """What another job waits for, if that job must come before this pod."""
        if not self._waits:
            return None
        now, own = self._timing.now(), self._waits.get(member)
        rank = _rank(member, pod, own.since if own else now)
        for other, wait in self._waits.items():
            is_current = other is not member and now < wait.renewed_at + self._timing.resync
            if is_current and _competes(pod, wait) and _rank(other, wait.pod, wait.since) < rank:
                return wait.shortage
        return None

    def wait(self, member: Member, pod: Body, shortage: Shortage) -> None:
        """A pod that is refused while no job has one may never fit, so it holds nobody back."""
        now, earlier = self._timing.now(), self._waits.get(member)
        is_settling = now < self._freed_at + self._timing.quota_lag
        may_fit = is_settling or any(each.live_pods() for each in self._members)
        holds_others_back = may_fit and (not earlier or earlier.holds_others_back)
        since = earlier.since if earlier else now
        self._waits[member] = _Wait(pod, shortage, since, now, holds_others_back)
        if earlier and earlier.holds_others_back and not may_fit:
            self._wake(0)

    def stop_waiting(self, member: Member) -> None:
        if self._waits.pop(member, None):
            self._wake(0)

    def note_freed(self) -> None:
        """A pod of the namespace has ended or gone, which the quota will soon show."""
        self._freed_at = self._timing.now()
        self._wake(self._timing.first_backoff)

    def _wake(self, seconds: float) -> None:
        for member in self._waits:
            member.wake(seconds)


def _rank(member: Member, pod: Body, since: float) -> tuple[bool, int, float]:
    is_work = pod["metadata"]["labels"][names.TASK_KIND_LABEL] in names.WORK_KINDS
    return is_work, member.live_pods(), since


def _competes(pod: Body, wait: _Wait) -> bool:
    """Priority classes have an order of their own, and often a quota of their own."""
    is_alike = pod["spec"]["priorityClassName"] == wait.pod["spec"]["priorityClassName"]
    return wait.holds_others_back and is_alike and wait.shortage.is_used_by(pod)
