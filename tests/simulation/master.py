"""One life of an operator's loop for the job. It may die or pause between any two actions."""

from dataclasses import dataclass

from podreduce.schedule import Attempt, Obstacle, World, schedule
from podreduce.spec.status import JobStatus
from tests.simulation.cluster import as_leaving

_WRITE_SECONDS = 1
_RETRY_SECONDS = 10
_FULL = Obstacle("exceeded quota", queued=True)


@dataclass
class Cached:
    attempt: Attempt
    revision: int
    gone: bool = False  # a tombstone, until a stored status has taken it into account


class Master:
    def __init__(self, simulation, name):
        self.simulation, self.name = simulation, name
        self.clock, self.rng, self.cluster = simulation.clock, simulation.rng, simulation.cluster
        self.referee = simulation.referee
        self.job, self.cache = None, {}
        self.refusal = None
        self._watch = 0  # events of an earlier watch never arrive
        self._pods_arrive_at = self._written_at = self._alarm = 0
        self._must_list, self._woken, self._busy = True, False, False
        self.cluster.watchers.append(self)
        self._wake()

    def job_changed(self, job):
        self.clock.after(self.simulation.lag(), self._receive, self._watch, self._see_job, job)

    def pod_changed(self, *event):
        self._pods_arrive_at = max(self._pods_arrive_at, self.clock.now + self.simulation.lag())
        self.clock.at(self._pods_arrive_at, self._receive, self._watch, self._see_pod, *event)

    def lose_events(self, seconds):
        self._watch = None
        self.clock.after(seconds, self._list_again)

    def _list_again(self):
        self._must_list = True
        self._wake()

    def _receive(self, watch, see, *event):
        if watch == self._watch and watch is not None:
            see(*event)

    def _see_pod(self, attempt, revision, gone=False):
        known = self.cache.get(attempt.uid)
        if known is None or known.revision < revision:
            self.cache[attempt.uid] = Cached(attempt, revision, gone)
            self._wake()

    def _see_job(self, job):
        if self.job is None or self.job.version < job.version:
            self.job = job
            self._wake()

    def _wake(self):
        self._woken = True
        if not self._busy:
            self._busy = True
            self.clock.spawn(self._live(), self.rng.choice((0.01, 0.5)))

    def _wake_at(self, moment):
        if moment is not None and not self.clock.now < self._alarm <= moment:
            self._alarm = moment
            self.clock.at(moment, self._ring, moment)

    def _ring(self, moment):
        if moment == self._alarm:
            self._wake()

    def _live(self):
        while self._woken and not self.cluster.job_is_gone:
            self._woken = False
            for _ in self._reconcile():
                if self.simulation.happens("crash"):
                    self.clock.log(self.name, "crashed")
                    self.cluster.watchers.remove(self)
                    self.clock.after(
                        self.rng.choice((1, 5, 200)), Master, self.simulation, self.name
                    )
                    return
                yield self.simulation.lag()
        self._busy = False

    def _reconcile(self):
        if self._must_list:
            yield from self._list()
        job, shown = self.job, dict(self.cache)
        decision = self._decide(job, shown)
        self._wake_at(decision.wake_at)
        changed = decision.status != job.status
        if not decision.store_first:
            yield from self._start(decision, job)
            if changed and self.clock.now < self._written_at + _WRITE_SECONDS:
                return self._wake_at(self._written_at + _WRITE_SECONDS)
        if changed and not (yield from self._write(job, decision.status)):
            return None
        for uid, cached in shown.items():
            if cached.gone:
                del self.cache[uid]
                self._woken = True
        if decision.store_first:
            yield from self._start(decision, job)
        yield from self._stop(decision.stop)
        if decision.settled and job.deleted_at is not None:
            self.cluster.job_is_gone = True
        return None

    def _decide(self, job, shown):
        world = World(
            name="job",
            uid="uid",
            defaults=self.simulation.defaults,
            attempts=[cached.attempt for cached in shown.values()],
            refusal=self.refusal,
            deleted_at=job.deleted_at,
            resume_token=job.resume_token,
        )
        return schedule(job.spec, job.status, world, self.clock.now)

    def _list(self):
        self._must_list, self._watch = False, object()
        for cached in list(self.cache.values()):
            pod = self.cluster.pods.get(cached.attempt.name)
            if pod is None or pod.attempt.uid != cached.attempt.uid:
                self._see_pod(as_leaving(cached.attempt), cached.revision + 1, gone=True)
        for pod in self.cluster.pods.values():
            self._see_pod(pod.attempt, pod.revision)
        yield
        self._see_job(self.cluster.job)

    def _write(self, job, status):
        yield
        stored = self.cluster.job.version == job.version and not self.simulation.happens("error")
        if stored:
            status = JobStatus.model_validate(status.to_fields())
            self.clock.log(self.name, "stored", status.phase, status.checkpoint)
            self.referee.status_stored(job.status, status)
            self.cluster.update_job(status=status)
            self._written_at = self.clock.now
        self.job, self._woken = self.cluster.job, True
        return stored and not self.simulation.happens("error")  # the answer may be lost

    def _start(self, decision, job):
        self.refusal = None
        for launch in decision.start:
            yield
            name = launch.assignment.name
            if name not in self.cluster.pods:
                if self.cluster.is_full():
                    self.refusal = _FULL
                    self._wake_at(self.clock.now + _RETRY_SECONDS)
                    return
                self.referee.pod_creating(launch.assignment, job)
                self.cluster.create(launch)
            self._see_pod(self.cluster.pods[name].attempt, self.cluster.pods[name].revision)

    def _stop(self, attempts):
        for attempt in attempts:
            yield
            pod = self.cluster.pods.get(attempt.name)
            if pod and pod.attempt.uid == attempt.uid:
                self.referee.pod_stopping(attempt)
                self.cluster.delete(pod)
