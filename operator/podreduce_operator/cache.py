"""The operator's view of one job's pods, like an informer's cache.

Watch events, lists and the answers to our own calls arrive in any order, so resource versions
decide which is newest. A pod that has gone stays in the cache until a stored status has recorded
its end.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from podreduce.scheduler import Attempt, Obstacle, State
from podreduce.scheduler.kube.api import Body, version_of
from podreduce.scheduler.kube.pods import DELETED, attempt_of
from podreduce.spec.protocol import Reason, Report
from podreduce_operator import metrics
from podreduce_operator.pods import RESOURCES_ANNOTATION


@dataclass(slots=True)
class _CachedPod:
    attempt: Attempt
    resources: str | None
    version: int
    seen_at: float
    warning: Obstacle | None = None  # from the pod's events, which say what its status does not
    stopped: bool = False  # by us


class PodCache:
    """The latest known state of each of a job's pods, as an `Attempt`."""

    def __init__(self, now: Callable[[], float], namespace: str) -> None:
        self._now, self._namespace = now, namespace
        self._entries: dict[str, _CachedPod] = {}
        self._gone: set[str] = set()  # kept until a stored status has taken them into account
        self._forgotten: set[str] = set()  # since the last list, against late events
        self._listed_version = 0

    def attempts(self) -> list[Attempt]:
        return [entry.attempt for entry in self._entries.values()]

    def count_live(self) -> int:
        return sum(entry.attempt.live for entry in self._entries.values())

    def is_live(self, uid: str) -> bool:
        return uid in self._entries and self._entries[uid].attempt.live

    def gone(self) -> list[str]:
        return list(self._gone)

    def note(self, pod: Body, *, deleted: bool = False) -> bool:
        """Returns whether the pod has changed since it was last seen."""
        uid = pod["metadata"]["uid"]
        is_late = uid in self._forgotten or version_of(pod) <= self._listed_version
        if is_late and uid not in self._entries:
            return False
        changed = self._update(pod)
        if deleted:
            self.note_gone(uid)
        return changed or deleted

    def note_listed(self, pods: Iterable[Body]) -> None:
        for pod in pods:
            self._update(pod)

    def finish_list(self, uids: set[str], version: int) -> None:
        """Marks as gone the pods that the list at `version` should have had among its `uids`."""
        for uid, entry in self._entries.items():
            if uid not in uids and entry.version <= version:
                self.note_gone(uid)
        self._listed_version = version
        self._forgotten.clear()

    def note_stopping(self, uid: str) -> None:
        self._entries[uid].stopped = True

    def note_gone(self, uid: str) -> None:
        """Records that a pod has vanished. If its attempt was live, that ends as `Disrupted`."""
        if entry := self._entries.get(uid):
            self._gone.add(uid)
            attempt = replace(entry.attempt, leaving=True)
            if attempt.live:
                report = Report(failure=DELETED)
                attempt = replace(attempt, state=State.ENDED, report=report, obstacle=None)
            self._change(entry, attempt)

    def forget(self, uids: Iterable[str]) -> None:
        for uid in uids:
            del self._entries[uid]
            self._gone.remove(uid)
            self._forgotten.add(uid)

    def unplaced_with_other(self, resources: str) -> frozenset[str]:
        """UIDs of pods that no node has room for, and that ask for what the job no longer does."""
        outdated = (e.attempt for e in self._entries.values() if e.resources != resources)
        return frozenset(each.uid for each in outdated if each.obstacle and not each.node)

    def longest_starting(self) -> tuple[str, float] | None:
        """The UID of the pod that has been on a node longest without starting, and since when."""
        for uid, entry in self._entries.items():
            attempt = entry.attempt
            if attempt.state is State.WAITING and attempt.node:
                return (uid, entry.seen_at) if attempt.obstacle is entry.warning else None
        return None

    def note_warning(self, uid: str, warning: Obstacle) -> None:
        entry = self._entries[uid]
        if entry.attempt.state is State.WAITING:
            entry.warning, entry.attempt = warning, replace(entry.attempt, obstacle=warning)

    def _update(self, pod: Body) -> bool:
        uid, version = pod["metadata"]["uid"], version_of(pod)
        entry = self._entries.get(uid)
        if (entry and version <= entry.version) or (attempt := attempt_of(pod)) is None:
            return False
        if entry is None:
            resources = pod["metadata"].get("annotations", {}).get(RESOURCES_ANNOTATION)
            self._entries[uid] = _CachedPod(attempt, resources, version, self._now())
            return True
        entry.version, before = version, entry.attempt
        if not before.live and not attempt.succeeded:
            # Only a success replaces a result: a pod's last status may have lost the report.
            attempt = before
        if attempt.state is State.WAITING and attempt.obstacle is None:
            attempt = replace(attempt, obstacle=entry.warning)
        is_leaving = before.leaving or "deletionTimestamp" in pod["metadata"]
        self._change(entry, replace(attempt, leaving=is_leaving))
        return entry.attempt != before

    def _change(self, entry: _CachedPod, attempt: Attempt) -> None:
        if entry.attempt.live and not attempt.live:
            metrics.note_attempt(self._namespace, attempt, _outcome(entry, attempt))
        entry.attempt = attempt


def _outcome(entry: _CachedPod, attempt: Attempt) -> str:
    failure = attempt.report.failure
    if failure is None:
        return "Succeeded"
    if entry.stopped:
        return "Stopped"
    # A task can report any word, and a metric's labels must be few.
    return str(failure.reason) if failure.reason in list(Reason) else "JobError"
