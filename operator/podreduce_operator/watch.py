"""kopf's part: it watches jobs and pods, and hands each event to that job's loop."""

import asyncio
import dataclasses
import itertools
import logging
import threading
from collections.abc import Iterator
from typing import Any, cast

import kopf

from podreduce.scheduler.kube.api import Body
from podreduce.spec import names
from podreduce_operator.api import Api, ApiError
from podreduce_operator.loop import JobLoop
from podreduce_operator.namespaces import guard_namespaces
from podreduce_operator.quota import QuotaQueue
from podreduce_operator.resource import JobResource
from podreduce_operator.settings import ChartSettings
from podreduce_operator.timing import Timing

_WATCH_SECONDS = 60
_STRAGGLER_SECONDS = 1


class Watcher:
    """Runs kopf's watches, and keeps one `JobLoop` for each job."""

    def __init__(self, api: Api, settings: ChartSettings, timing: Timing) -> None:
        self.loops: dict[str, JobLoop] = {}  # by the job's UID
        self._api, self._settings, self._timing = api, settings, timing
        self._tasks: set[asyncio.Task[None]] = set()
        self._quotas = {namespace: QuotaQueue(timing) for namespace in settings.namespaces}
        self._logins = 0

    async def run(self, stop: threading.Event | None = None) -> None:
        """Runs until `stop` is set or a signal arrives."""
        for failures in itertools.count():
            try:
                await self._watch(stop)
                break
            except Exception as error:  # kopf ends at most errors in a watch
                logging.getLogger("podreduce").error("Watching again after: %r", error)
                await self._end_loops()
                await asyncio.sleep(self._timing.backoff(failures))

    async def _watch(self, stop: threading.Event | None) -> None:
        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(self._login)
        kopf.on.startup(registry=registry)(self._await_definition)
        kopf.on.cleanup(registry=registry)(self._end_loops)
        kopf.on.event(names.GROUP, names.VERSION, names.PLURAL, registry=registry)(self._on_job)
        kopf.on.event("v1", "pods", registry=registry)(self._on_pod)
        guard = guard_namespaces(self.loops, self._api, self._settings, self._timing)
        self._tasks.add(asyncio.create_task(guard))
        is_ending = asyncio.Event()

        async def note_the_end(**_: Any) -> None:
            is_ending.set()

        kopf.on.cleanup(registry=registry)(note_the_end)
        canceller = asyncio.create_task(_cancel_stragglers(is_ending, asyncio.all_tasks()))
        try:
            await kopf.operator(
                registry=registry,
                settings=_kopf_settings(self._timing),
                namespaces=self._settings.namespaces,
                standalone=True,
                stop_flag=stop,
            )
        finally:
            canceller.cancel()

    async def _login(self, **_: Any) -> kopf.ConnectionInfo:
        """Makes each login look new, since kopf refuses a token that once failed, and may hang."""
        self._logins += 1
        if self._logins > 1:
            await asyncio.sleep(self._timing.backoff(2))
        return dataclasses.replace(self._api.login(), priority=self._logins)

    async def _await_definition(self, **_: Any) -> None:
        """Waits for the CRD. kopf looks for it only once, and would then watch nothing."""
        try:
            await self._api.get(f"/apis/{names.API_VERSION}")
        except ApiError as error:
            message = f"The MapReduceJob CRD cannot be found: {error}"
            raise kopf.TemporaryError(message, delay=self._timing.backoff(3)) from None

    async def _on_job(self, event: kopf.RawEvent, **_: Any) -> None:
        job, deleted = JobResource(cast(Body, event["object"])), event["type"] == "DELETED"
        if loop := self.loops.get(job.uid):
            loop.note_job(job, deleted=deleted)
        elif not deleted:
            settings, quota = (
                self._settings.for_namespace(job.namespace),
                self._quotas[job.namespace],
            )
            self.loops[job.uid] = JobLoop(job, self._api, settings, quota, self._timing)
            task = asyncio.create_task(self.loops[job.uid].run())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(lambda _: self.loops.pop(job.uid))

    async def _on_pod(self, event: kopf.RawEvent, **_: Any) -> None:
        pod = cast(Body, event["object"])
        # A loop that starts later lists its pods.
        if loop := self.loops.get(pod["metadata"].get("labels", {}).get(names.JOB_UID_LABEL)):
            loop.note_pod(pod, deleted=event["type"] == "DELETED")

    async def _end_loops(self, **_: Any) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _cancel_stragglers(is_ending: asyncio.Event, spared: set[asyncio.Task[Any]]) -> None:
    """When kopf ends, a watch may swallow its cancellation, and kopf would wait for it for ever."""
    await is_ending.wait()
    while True:
        await asyncio.sleep(_STRAGGLER_SECONDS)
        for task in asyncio.all_tasks() - spared:
            if task is not asyncio.current_task():
                task.cancel()


class _EndlessBackoff:
    """kopf gives a watch up when its delays run out, and starts them afresh for each call."""

    def __init__(self, timing: Timing) -> None:
        self._timing = timing

    def __iter__(self) -> Iterator[float]:
        return map(self._timing.backoff, itertools.count())


class _NoDiffBase(kopf.DiffBaseStorage):
    """Spares kopf a deep copy and a comparison of each object, which no handler here would use."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _kopf_settings(timing: Timing) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # so that Roles are enough
    settings.posting.enabled = False
    # kopf would kill the process ten minutes after an error, though we have started it again.
    settings.process.ultimate_exiting_timeout = None
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.queueing.idle_timeout = 1
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = 60
    settings.networking.error_backoffs = _EndlessBackoff(timing)
    settings.watching.label_selectors["v1", "pods"] = names.JOB_UID_LABEL
    settings.watching.chunk_size = 250
    settings.watching.server_timeout = _WATCH_SECONDS
    settings.watching.client_timeout = _WATCH_SECONDS + 10
    return settings
