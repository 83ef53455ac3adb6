"""One job under a seeded schedule of faults. Replay: `python -m tests.simulation.run SEED`."""

import asyncio
import logging
import random
import sys
from dataclasses import replace
from unittest.mock import patch

from podreduce.spec.protocol import Failure
from podreduce_operator.settings import ChartSettings
from podreduce_operator.timing import Timing
from tests.operator.rig import SETTINGS, SPEC
from tests.simulation.api_server import ApiServer
from tests.simulation.clock import Clock
from tests.simulation.cluster import Cluster
from tests.simulation.master import Master
from tests.simulation.nodes import NODES, Nodes
from tests.simulation.referee import Referee
from tests.simulation.store import Store

_FAULTY_SECONDS = 400
_QUIET_SECONDS = 700  # longer than any timer of the operator or the scheduler
_NEVER = 10**8
_ODDS = {
    "crash": 0.01,
    "error": 0.05,
    "lag": 0.05,
    "failure": 0.2,
    "straggler": 0.1,
    "bad node": 0.03,
    "no room": 0.2,
}


class _WithoutFollowUps(ChartSettings):
    @property
    def defaults(self):
        return replace(super().defaults, follow_ups=False)


class Simulation:
    def __init__(self, seed):
        self.seed = seed
        self.rng = rng = random.Random(seed)
        self.clock = Clock()
        # Each schedule has only some kinds of fault, so that none always hides another.
        self.odds = {fault: odds for fault, odds in _ODDS.items() if rng.random() < 0.5}
        self.outage_until = self._faults_until = 0
        self.store = Store(rng)
        spec = {"parallelism": rng.randint(1, 4), "maxAttempts": rng.randint(1, 4)}
        self.settings = SETTINGS if rng.random() < 0.7 else _WithoutFollowUps(**dict(SETTINGS))
        self.timing = Timing(now=self.clock.wall_time)
        if rng.random() < 0.5:  # a resync would hide a missed wake-up
            self.timing = replace(self.timing, resync=_NEVER, idle_resync=_NEVER)
        quota = rng.choice((None, None, None, None, 1, 2))
        self.cluster = Cluster(self.clock, rng, SPEC | spec | {"backupTasks": True}, quota)
        self.poisoned = (
            rng.choice(["map-0", "map-1", "reduce-0", "step2-map-0"])
            if rng.random() < 0.15
            else None
        )
        self.poison = rng.choice(((2, "UserError"), (100, "Stalled"), (2, "OutOfMemory")))
        self.referee = Referee(self.cluster, self.store, masters=rng.choice((1, 1, 2)))
        self.nodes = Nodes(self)
        self.server = ApiServer(self)
        self.clock.log(self.store.graph.steps, spec, self.settings.defaults, self.odds)
        self.clock.log("quota", quota, "resync", self.timing.resync)

    def run(self):
        random.seed(self.seed)  # the operator's back-off draws from the global generator
        no_logs = patch.object(logging.getLogger("podreduce"), "disabled", True)
        with no_logs, asyncio.Runner(loop_factory=lambda: self.clock) as runner:
            runner.run(self._play())
        return self

    async def _play(self):
        for number in range(self.referee.masters):
            delay = self.rng.uniform(0, 10 * number)
            self.clock.call_later(delay, Master, self, f"master-{number}")
        await self._run_to_rest()
        if self.cluster.job.status.phase == "Failed" and not self.cluster.job_is_gone:
            self.poisoned = None
            if self.rng.random() < 0.5:
                self._mend_the_code()
                await asyncio.sleep(self.rng.choice((0, 20)))
            self.cluster.resume_job()
            await self._run_to_rest()

    def happens(self, fault):
        return self.clock.now < self._faults_until and self.rng.random() < self.odds.get(fault, 0)

    def lag(self):
        return self.rng.uniform(0, 15) if self.happens("lag") else 0.01

    def fate(self, assignment):
        if assignment.task == self.poisoned:
            seconds, reason = self.poison
            return seconds, Failure(reason, "always")
        seconds = self.rng.uniform(1, 4) * (30 if self.happens("straggler") else 1)
        if self.happens("failure"):
            return seconds, Failure(self.rng.choice(("Crashed", "OutOfMemory")), "by chance")
        return seconds, None

    async def _run_to_rest(self):
        self._faults_until = self.clock.now + _FAULTY_SECONDS
        await self._meddle()
        version = None
        while version != (version := self.cluster.version):
            await asyncio.sleep(_QUIET_SECONDS)
        self.referee.all_is_quiet()

    async def _meddle(self):
        acts = (
            *(self._delete_a_pod, self._lose_a_node, self._lose_events, self._suspend) * 2,
            *(self._damage_output, self._remove_receipts, self._change_parallelism) * 2,
            *(self._cut_off_the_api, self._change_resources, self._delete_the_job),
            self._suspend_and_mend,
        )
        for _ in range(self.rng.randint(0, 6)):
            await asyncio.sleep(self.rng.uniform(0, 15))
            act = self.rng.choice(acts)
            self.clock.log(act.__name__)
            act()

    def _some(self, things):
        things = list(things)
        return self.rng.sample(things, min(1, len(things)))

    def _delete_a_pod(self):
        for pod in self._some(self.cluster.pods.values()):
            self.cluster.delete_pod(pod)

    def _lose_a_node(self):
        self.nodes.lose(self.rng.choice(NODES))

    def _lose_events(self):
        if self.timing.resync != _NEVER:  # only a resync makes up for a lost event
            for master in self._some(self.cluster.watchers):
                master.lose_events(self.rng.uniform(1, 40))

    def _cut_off_the_api(self):
        self.outage_until = self.clock.now + self.rng.uniform(1, 20)

    def _damage_output(self):
        for receipts in self._some(filter(None, self.store.receipts.values())):
            self.store.damage(receipts)

    def _remove_receipts(self):
        for receipts in self._some(filter(None, self.store.receipts.values())):
            self.store.remove(receipts)

    def _suspend(self):
        self.cluster.edit_spec({"suspend": True})
        self.clock.call_later(self.rng.uniform(0, 20), self.cluster.edit_spec, {"suspend": False})

    def _suspend_and_mend(self):
        self._suspend()
        self._mend_the_code()

    def _mend_the_code(self):
        if "revision" not in self.cluster.job.spec_fields:
            revision = {"code": {"python": "mended"}, "keepFinished": self.rng.random() < 0.3}
            self.cluster.edit_spec({"revision": revision})

    def _change_parallelism(self):
        self.cluster.edit_spec({"parallelism": self.rng.randint(1, 5)})

    def _change_resources(self):
        requests = {"cpu": self.rng.randint(1, 9)}
        self.cluster.edit_spec({"map": {"resources": {"requests": requests}}})

    def _delete_the_job(self):
        # A job that no operator has touched would go at once, with nothing to purge.
        if self.cluster.job.has_finalizer or self.cluster.history:
            self.cluster.delete_job()


def replay(seed):
    simulation = Simulation(seed)
    try:
        simulation.run()
    finally:
        for moment, words in simulation.clock.trace:
            print(f"{moment:8.2f}", *words)


if __name__ == "__main__":
    replay(int(sys.argv[1]))
