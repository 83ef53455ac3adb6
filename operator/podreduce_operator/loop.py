"""The reconcile loop of one job: observe, let the scheduler decide, and act.

A decision needs the job and all its pods at once, and only one may be in progress. So each job has
a loop of its own, which watch events only wake. It also wakes for the scheduler's timers, and lists
the pods now and then in case the watch has missed something. A pod is deleted only after the status
that records its result is stored.
"""

import asyncio
import contextlib
from collections.abc import Callable
from importlib.metadata import version

from podreduce.errors import JobError
from podreduce.scheduler import Decision, Launch, Obstacle, World, format_duration, schedule
from podreduce.scheduler.kube.api import Body
from podreduce.scheduler.state import ABANDONED
from podreduce.spec.status import Checkpoint, JobStatus
from podreduce_operator import metrics
from podreduce_operator.admission import admit
from podreduce_operator.api import Api, ApiError
from podreduce_operator.cleanup import with_safe_settings
from podreduce_operator.events import Event, EventRecorder, events_between
from podreduce_operator.pod_control import PodControl
from podreduce_operator.pods import pod_for, resources_digest
from podreduce_operator.quota import QuotaQueue
from podreduce_operator.resource import JobResource
from podreduce_operator.settings import ChartSettings
from podreduce_operator.timing import Timing

_VERSION = version("podreduce")
_UNREADABLE = Event(
    "UnknownStatus", "Left alone: another version of podreduce wrote this job's status", True
)


class JobLoop:
    """The controller of one MapReduceJob."""

    def __init__(
        self, job: JobResource, api: Api, settings: ChartSettings, quota: QuotaQueue, timing: Timing
    ) -> None:
        self.job = job
        self._quota = quota
        self._api, self._settings, self._timing = api, settings, timing
        self._defaults = settings.defaults
        self._admission = admit(job.spec_fields, job.namespace, settings)
        self._changed = asyncio.Event()
        self._pods = PodControl(api, job, quota, timing, self._changed.set)
        self._events = EventRecorder(api)
        self._is_gone = False
        self._is_idle = False
        self.is_abandoned = False
        self._synced_at = 0.0
        self._stored_at = 0.0
        self._busy_since: float | None = None

    @property
    def is_stuck(self) -> bool:
        since = self._busy_since
        return since is not None and self._timing.now() > since + self._timing.stuck

    def note_job(self, job: JobResource, *, deleted: bool = False) -> None:
        if deleted or job.uid != self.job.uid:
            self._is_gone = True
        elif job.version <= self.job.version:
            return
        else:
            if job.generation != self.job.generation:
                self._admission = admit(job.spec_fields, job.namespace, self._settings)
            self.job = job
        self._changed.set()

    def note_pod(self, pod: Body, *, deleted: bool) -> None:
        if self._pods.cache.note(pod, deleted=deleted):
            self._changed.set()
        # A task ends some seconds before its pod does, and only then is its quota free.
        if deleted or not self._pods.cache.is_live(pod["metadata"]["uid"]):
            self._quota.note_freed()

    def abandon(self) -> None:
        """Removes the finalizer without a cleanup, while the operator still has the right to."""
        self.is_abandoned = self._is_idle = True
        self._changed.set()

    async def run(self) -> None:
        """Runs until the job is gone."""
        with contextlib.closing(self._pods):
            await self._run()

    async def _run(self) -> None:
        failures = 0
        while not self._is_gone:
            self._changed.clear()
            self._busy_since = self._timing.now()
            try:
                with metrics.RECONCILE_SECONDS.time():
                    wake_at = await self._pass()
            except Exception as error:
                metrics.RECONCILE_ERRORS.inc()
                is_ours = not isinstance(error, ApiError)
                self.job.log.error("Will try again after: %s", error, exc_info=is_ours)
                self._synced_at = 0
                await asyncio.sleep(self._timing.backoff(failures))
                failures += 1
            else:
                failures, self._busy_since = 0, None
                await self._wait(wake_at)

    async def _wait(self, wake_at: float | None) -> None:
        until = min(wake_at or self._resync_at, self._resync_at)
        await asyncio.sleep(0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(until - self._timing.now()):
                await self._changed.wait()

    @property
    def _resync_at(self) -> float:
        return self._synced_at + (
            self._timing.idle_resync if self._is_idle else self._timing.resync
        )

    async def _pass(self) -> float | None:
        """Returns when the next pass is due, unless an event comes sooner."""
        if self.is_abandoned:
            self._synced_at = self._timing.now()
        elif self._timing.now() >= self._resync_at:
            # In this order: a pod that is missing because its result was stored must not be
            # judged by a status from before that.
            await self._pods.relist()
            await self._reread()
            self._synced_at = self._timing.now()
        if self._is_gone:
            return None
        seen = self.job.version
        try:
            return await self._reconcile()
        except ApiError as error:
            if not (error.is_conflict or error.is_missing):
                raise
            await self._reread()
            if self.job.version == seen and not self._is_gone:
                raise
            return self._timing.now()

    async def _reread(self) -> None:
        try:
            self.note_job(JobResource(await self._api.get(self.job.path)))
        except ApiError as error:
            if not error.is_missing:
                raise
            self.note_job(self.job, deleted=True)

    async def _reconcile(self) -> float | None:
        if self.is_abandoned:
            if self.job.has_finalizer:
                self.job.log.warning("Released with no cleanup: a namespace is being deleted")
                self._count_abandoned_cleanup()
                self.note_job(await self.job.remove_finalizer(self._api))
            return None
        if not self.job.has_finalizer:
            if self.job.deleted_at is not None:
                self._is_idle = True  # it only waits for someone else's finalizer
                return None
            self.note_job(await self.job.add_finalizer(self._api))
        job, spec, now = self.job, self._admission.spec, self._timing.now()
        if (stored := job.status) is None:
            await self._leave_alone(job)
            return None

        gone = self._pods.cache.gone()
        decision = schedule(spec, stored, self._world(job), now)
        status = decision.status
        status.operator_version = status.operator_version or _VERSION
        status.observed_generation = job.generation
        self._is_idle = decision.settled or status.phase == "Suspended"

        is_stored = not self._needs_storing(stored, status, now)
        write_at = self._stored_at + self._timing.write
        if not is_stored and decision.store_first:
            job, is_stored = await self._store(job, status, now), True
        try:
            is_held = self._admission.violation and job.deleted_at is None and not status.ended
            launches = [] if is_held else decision.start
            retry_at = await self._pods.start(launches, self._pod_maker(status.checkpoint))
            if not is_stored and (now >= write_at or decision.settled):
                job, is_stored = await self._store(job, status, now), True
        finally:
            if is_stored:
                for event in events_between(stored, status):
                    await self._events.record(job, event)
        if is_stored:
            await self._act_once_stored(job, decision, gone)

        inquire_at = await self._pods.explain_slow_start()
        moments = (decision.wake_at, retry_at, inquire_at, None if is_stored else write_at)
        return min(filter(None, moments), default=None)

    def _pod_maker(self, checkpoint: Checkpoint) -> Callable[[Launch], Body]:
        spec, settings = self._admission.spec, self._settings

        def make(launch: Launch) -> Body:
            if checkpoint.purging and not checkpoint.code:
                safe = with_safe_settings(spec, settings.pod, launch.assignment.attempt > 0)
                return pod_for(launch, safe, settings.worker_image, settings)
            return pod_for(launch, spec, checkpoint.image or settings.worker_image, settings)

        return make

    def _count_abandoned_cleanup(self) -> None:
        status = self.job.status
        if (status and status.checkpoint.code) or self._admission.spec.storage.staged:
            metrics.ABANDONED_CLEANUPS.labels(self.job.namespace).inc()

    def _world(self, job: JobResource) -> World:
        admission = self._admission
        is_excused = job.deleted_at is not None and admission.may_clean_up
        violation = (None if is_excused else admission.violation) or self._pods.violation
        refusal = self._pods.refusal
        if violation and _is_a_wrong_edit(job, violation):
            refusal = Obstacle(violation.message)
            violation = None
        return World(
            name=job.name,
            uid=job.uid,
            namespace=job.namespace,
            defaults=self._defaults,
            attempts=self._pods.cache.attempts(),
            outdated=self._pods.cache.unplaced_with_other(resources_digest(admission.spec)),
            refusal=refusal,
            violation=violation,
            deleted_at=job.deleted_at,
            resume_token=job.resume_token,
        )

    def _needs_storing(self, stored: JobStatus, status: JobStatus, now: float) -> bool:
        is_timed = status.start_time is not None and not status.ended
        return status != stored or (is_timed and now >= self._stored_at + self._timing.resync)

    async def _store(self, job: JobResource, status: JobStatus, now: float) -> JobResource:
        if status.phase:
            status.duration = format_duration(status.seconds_run(now))
        before, job = job.status or status, await job.store(self._api, status)
        metrics.note_status(job.namespace, before, status, now)
        if any(w.startswith(ABANDONED) for w in status.warnings if w not in before.warnings):
            self._count_abandoned_cleanup()
        self._stored_at = self._timing.now()
        self.note_job(job)
        return job

    async def _act_once_stored(self, job: JobResource, decision: Decision, gone: list[str]) -> None:
        """Does what must wait until the decided status is stored, such as deleting pods."""
        self._pods.cache.forget(gone)
        if decision.stop:
            await self._pods.stop(decision.stop, decision.status.checkpoint.stops)
        if gone or decision.stop:
            self._changed.set()
        if decision.settled and job.deleted_at is not None:
            await self._remove_finalizer(job)
        elif decision.expired:
            job.log.info("Deleting the job: its time to live is over")
            await job.delete(self._api)

    async def _remove_finalizer(self, job: JobResource) -> None:
        await job.remove_finalizer(self._api)
        await self._reread()

    async def _leave_alone(self, job: JobResource) -> None:
        if job.deleted_at is not None:
            await self._remove_finalizer(job)
        elif not self._is_idle:
            self._is_idle = True
            await self._events.record(job, _UNREADABLE)


def _is_a_wrong_edit(job: JobResource, violation: JobError) -> bool:
    """A running job outlives an invalid edit. It starts no pod until the edit is corrected."""
    status = job.status
    is_running = status and status.checkpoint.manifest and not status.conditions
    is_edited = job.generation > 1 and job.deleted_at is None
    return bool(is_running) and is_edited and violation.reason == "InvalidSpec"
