"""Starting, stopping and looking up one job's pods."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus
from typing import TypeVar

from podreduce.common.messages import shortened
from podreduce.errors import JobError
from podreduce.scheduler import Attempt, Launch, Obstacle
from podreduce.scheduler.kube.api import Body, pods_of_job, version_of
from podreduce.spec.stops import StopReason, unpack_stops
from podreduce_operator.api import Api, ApiError, events_path, pods_path
from podreduce_operator.cache import PodCache
from podreduce_operator.disk import DiskRequest, specifies_disk
from podreduce_operator.pods import SHORT_GRACE_SECONDS
from podreduce_operator.quota import Member, QuotaQueue, Shortage
from podreduce_operator.resource import JobResource
from podreduce_operator.timing import Timing

_CALLS_PER_JOB = 8  # so that a large job cannot fill the API's queue ahead of the others
_STARTS_PER_PASS = 64  # so that the status keeps up while thousands start

_Item = TypeVar("_Item")


class PodControl:
    """Creates and deletes one job's pods, and backs off when the API server refuses one.

    `refusal` and `violation` tell the scheduler why: the first may pass, and the second is fatal.
    """

    def __init__(
        self,
        api: Api,
        job: JobResource,
        quota: QuotaQueue,
        timing: Timing,
        wake: Callable[[], None],
    ) -> None:
        namespace, job_uid = job.namespace, job.uid
        self.cache = PodCache(timing.now, namespace)
        self.refusal: Obstacle | None = None
        self.violation: JobError | None = None
        self._api, self._namespace, self._job_uid, self._timing = api, namespace, job_uid, timing
        self._path = pods_path(namespace)
        self._refused: str | None = None  # the pod that was last refused
        self._refusals = 0
        self._retry_at = 0.0
        self._inquired_at = 0.0
        self._disk_request: DiskRequest | None = None  # the first way that is worth trying
        self._quota, self._wake = quota, wake
        self._member = Member(self.cache.count_live, self._retry_within)
        quota.add(self._member)

    def close(self) -> None:
        self._quota.remove(self._member)

    async def relist(self) -> None:
        uids: set[str] = set()
        selector = pods_of_job(self._job_uid)
        async for page in self._api.pages(self._path, labelSelector=selector):
            self.cache.note_listed(page["items"])
            uids.update(pod["metadata"]["uid"] for pod in page["items"])
        self.cache.finish_list(uids, version_of(page))

    async def start(
        self, launches: Sequence[Launch], pod_for: Callable[[Launch], Body]
    ) -> float | None:
        """Creates some of the pods, and says when to decide again."""
        was_refused, now = self._refused is not None, self._timing.now()
        if launches and launches[0].assignment.name == self._refused and now < self._retry_at:
            return self._retry_at
        self._refused = self.refusal = self.violation = None
        if not was_refused:
            self._refusals = 0

        if not launches:
            self._quota.stop_waiting(self._member)
        elif ahead := self._quota.shortage_ahead_of(self._member, pod := pod_for(launches[0])):
            self._back_off(launches[0])
            message = f"exceeded quota: {ahead.quota}, at which another job's turn comes first"
            self._wait_for_quota(launches[0], pod, ahead, message)
        else:
            await self._create_all(launches[: 1 if was_refused else _STARTS_PER_PASS], pod_for)
        return now if launches or was_refused else None

    async def _create_all(
        self, launches: Sequence[Launch], pod_for: Callable[[Launch], Body]
    ) -> None:
        errors: dict[str, ApiError] = {}

        async def create(launch: Launch) -> None:
            if not errors and (error := await self._create(pod_for(launch), launch.disk)):
                errors[launch.assignment.name] = error

        await _each(create, launches)
        if refused := next((x for x in launches if x.assignment.name in errors), None):
            self._note_refusal(refused, pod_for(refused), errors[refused.assignment.name])
        else:
            self._quota.stop_waiting(self._member)

    def _retry_within(self, seconds: float) -> None:
        self._retry_at, self._refusals = min(self._retry_at, self._timing.now() + seconds), 0
        self._wake()

    async def stop(self, attempts: Sequence[Attempt], packed_stops: str) -> None:
        """Deletes the pods. One whose journal nobody will read gets no time to upload it."""
        reasons = unpack_stops(packed_stops) if any(each.live for each in attempts) else {}

        async def delete(attempt: Attempt) -> None:
            self.cache.note_stopping(attempt.uid)
            is_obsolete = reasons.get(attempt.id) in (StopReason.BEATEN, StopReason.DELETED)
            path, grace = (
                f"{self._path}/{attempt.name}",
                SHORT_GRACE_SECONDS if is_obsolete else None,
            )
            if pod := await self._api.delete(path, grace, uid=attempt.uid):
                self.cache.note(pod, deleted=_is_removed(pod))
            else:
                self.cache.note_gone(attempt.uid)

        await _each(delete, attempts)

    async def explain_slow_start(self) -> float | None:
        """Looks up why a pod has not started, and returns when to decide again.

        Only a pod's events tell of a volume that will not mount.
        """
        if (starting := self.cache.longest_starting()) is None:
            return None
        (uid, since), now = starting, self._timing.now()
        if now < (due := max(since, self._inquired_at) + self._timing.slow_start):
            return due
        self._inquired_at = now
        selector = f"involvedObject.uid={uid},type=Warning"
        if warnings := await self._api.items(events_path(self._namespace), fieldSelector=selector):
            latest = max(warnings, key=version_of)
            message = f"{latest.get('reason')}: {latest.get('message')}"
            self.cache.note_warning(uid, Obstacle(shortened(message)))
        return now

    async def _create(self, pod: Body, disk: int) -> ApiError | None:
        try:
            self.cache.note(
                await (self._post(pod) if specifies_disk(pod) else self._post_with(pod, disk))
            )
        except ApiError as error:
            if error.reason != "AlreadyExists":
                return error
            self.cache.note_listed([await self._api.get(f"{self._path}/{pod['metadata']['name']}")])
        return None

    async def _post_with(self, pod: Body, disk: int) -> Body:
        self._disk_request = ask = self._disk_request or DiskRequest.given(
            await self._post(pod, dryRun="All")
        )
        while True:
            try:
                return await self._post(ask.added_to(pod, disk))
            except ApiError as error:
                if not (following := ask.after(error.message)):
                    raise
                ask = following

    async def _post(self, pod: Body, **query: str) -> Body:
        # Strict, so that a misspelt field in `spec.pod` is an error.
        return await self._api.create(self._path, pod, fieldValidation="Strict", **query)

    def _back_off(self, launch: Launch) -> None:
        self._refused = launch.assignment.name
        self._retry_at = self._timing.now() + self._timing.backoff(self._refusals)
        self._refusals += 1

    def _wait_for_quota(self, launch: Launch, pod: Body, shortage: Shortage, message: str) -> None:
        if launch.assignment.backup:  # it gives way to every task of every job
            self._quota.stop_waiting(self._member)
        else:
            self._quota.wait(self._member, pod, shortage)
            self.refusal = Obstacle(message, queued=True)

    def _note_refusal(self, launch: Launch, pod: Body, error: ApiError) -> None:
        self._back_off(launch)
        assignment, shortage = launch.assignment, Shortage.named_in(error.message)
        message = shortened(error.message.removeprefix(f'pods "{assignment.name}" is forbidden: '))
        if shortage and not shortage.too_large:
            return self._wait_for_quota(launch, pod, shortage, message)
        if not error.is_conflict:  # which is how a quota answers two pods at once
            self._quota.stop_waiting(self._member)
        if assignment.backup:
            return None  # the job does not depend on it
        if shortage:
            self.refusal = Obstacle(f"it is larger than the whole quota: {message}")
        elif error.namespace_is_ending:
            self.violation = JobError("NamespaceDeleted", "Its namespace is being deleted")
        elif _is_invalid(error):
            self.violation = JobError("InvalidSpec", f"The spec makes an invalid pod: {message}")
        else:
            is_busy = error.code in (0, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
            self.refusal = Obstacle(message, queued=is_busy or "exceeded quota" in message)
        return None


def _is_invalid(error: ApiError) -> bool:
    # An admission policy may answer with the same codes, and may be fixed while the job waits.
    is_malformed = error.code in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
    return is_malformed and "denied" not in error.message


def _is_removed(pod: Body) -> bool:
    metadata = pod["metadata"]
    return not metadata.get("deletionGracePeriodSeconds") and not metadata.get("finalizers")


async def _each(action: Callable[[_Item], Awaitable[None]], items: Sequence[_Item]) -> None:
    """Runs a few actions at a time. Even after an error, none is running when this returns."""
    pending = iter(items)

    async def work() -> None:
        for item in pending:
            await action(item)

    workers = [work() for _ in items[:_CALLS_PER_JOB]]
    for outcome in await asyncio.gather(*workers, return_exceptions=True):
        if outcome is not None:
            raise outcome
