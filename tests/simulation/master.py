"""One life of an operator: its real loop, with a faulty watch and a faulty line to the API."""

import asyncio

import msgspec

from podreduce_operator.api import Api, ApiError
from podreduce_operator.loop import JobLoop
from podreduce_operator.quota import QuotaQueue
from tests.simulation.referee import View


class Master:
    def __init__(self, simulation, name):
        self.simulation, self.name = simulation, name
        self.clock, self.rng, self.cluster = simulation.clock, simulation.rng, simulation.cluster
        self.view = View(name)
        self._pods_arrive_at = self._deaf_until = 0
        if not self.cluster.job_is_gone:
            self._loop = _WatchedLoop(self)
            self._task = self.clock.spawn(self._loop.run())
            self.cluster.watchers.append(self)

    def job_changed(self, job, deleted):
        moment = self.clock.now + self.simulation.lag()
        self.clock.call_at(moment, self._receive, self._loop.note_job, job, deleted)

    def pod_changed(self, body, deleted):
        # Pod events keep their order, which the event loop does not promise for equal times.
        moment = max(self._pods_arrive_at + 1e-6, self.clock.now + self.simulation.lag())
        self._pods_arrive_at = moment
        self.clock.call_at(moment, self._receive, self._loop.note_pod, body, deleted)

    def lose_events(self, seconds):
        self._deaf_until = self.clock.now + seconds

    def _receive(self, note, body, deleted):
        if self.clock.now >= self._deaf_until:
            note(body, deleted=deleted)

    async def call(self, verb, path, body):
        await self._travel()
        try:
            return self.simulation.server.answer(verb, path, body, self.view)
        except ApiError as error:
            self.clock.log(self.name, "was refused", verb, path, error)
            raise
        except Exception as error:
            self.clock.fail(error)
            raise
        finally:
            await self._travel()

    async def _travel(self):
        """The way to the server or back. On the way back, the call has had its effect."""
        if self.simulation.happens("crash") and not self._task.cancelling():
            self.clock.log(self.name, "crashed")
            self.cluster.watchers.remove(self)
            self._task.cancel()
            self.clock.call_later(self.rng.choice((1, 5, 200)), Master, self.simulation, self.name)
        if self._task.cancelling():
            raise asyncio.CancelledError  # a dead process runs no `finally` either
        await asyncio.sleep(self.simulation.lag())
        if self.simulation.happens("error") or self.clock.now < self.simulation.outage_until:
            self.clock.log(self.name, "got an error")
            raise ApiError(self.rng.choice((0, 429, 500)), "the server is in trouble")


class _SimulatedApi(Api):
    def __init__(self, master):
        self._master = master
        self._backoff_seconds = 0.2
        self._calls = asyncio.Semaphore(32)

    async def _send(self, verb, path, query, data, content_type):
        body = data and msgspec.json.decode(data)
        return body if "dryRun" in query else await self._master.call(verb, path, body)


class _WatchedLoop(JobLoop):
    """These overrides only look on. They change nothing that the loop does."""

    def __init__(self, master):
        self._master, simulation = master, master.simulation
        api = _SimulatedApi(master)
        settings, timing = simulation.settings, simulation.timing
        super().__init__(master.cluster.job, api, settings, QuotaQueue(timing), timing)

    def _world(self, job):
        world = super()._world(job)
        self._master.view.show(job, world.attempts)
        return world

    async def _pass(self):
        try:
            wake_at = await super()._pass()
            if wake_at is None:
                self._master.simulation.referee.master_resting(self._master.view)
            return wake_at
        except Exception as error:
            if not isinstance(error, ApiError):
                self._master.clock.fail(error)  # the loop would log its own bug and try again
            raise
