"""One job under a seeded schedule of faults. Replay: `python -m tests.simulation.run SEED`."""

import random
import sys

from podreduce.schedule import Defaults
from podreduce.spec.protocol import Failure
from tests.simulation.clock import Clock
from tests.simulation.cluster import NODES, Cluster
from tests.simulation.master import Master
from tests.simulation.referee import Referee, require
from tests.simulation.store import Store
from tests.support.scheduling import MEMORY, spec_with

_MOST_STEPS = 50_000
_FAULTS_END_AT = 400
_ODDS = {"crash": 0.02, "error": 0.05, "lag": 0.05, "failure": 0.2, "straggler": 0.1}


class Simulation:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.clock = Clock()
        # Each schedule has only some kinds of fault, so that none always hides another.
        self.odds = {fault: odds for fault, odds in _ODDS.items() if rng.random() < 0.5}
        steps = [(rng.randint(1, 4), rng.randint(0, 3)) for _ in range(rng.choice((1, 1, 1, 2)))]
        self.store = Store(steps)
        spec = spec_with(parallelism=rng.randint(1, 4), maxAttempts=rng.randint(1, 4))
        self.defaults = Defaults(parallelism=1, memory=MEMORY, early_seal=rng.random() < 0.7)
        self.cluster = Cluster(self.clock, rng, self.store, spec, self._fate)
        self.cluster.quota = rng.choice((None, None, None, None, 1, 2))
        self.poisoned = (1, rng.randrange(steps[0][0])) if rng.random() < 0.1 else None
        self.poison = rng.choice(((2, "UserError"), (100, "Stalled"), (2, "OutOfMemory")))
        self.referee = Referee(self.cluster, masters=rng.choice((1, 1, 2)))
        self.clock.log(steps, spec.to_fields(), self.defaults, self.odds)

    def run(self):
        for number in range(self.referee.masters):
            self.clock.after(self.rng.uniform(0, 10 * number), Master, self, f"master-{number}")
        self.clock.spawn(self._meddle())
        self._run_to_rest()
        if self.cluster.job.status.phase == "Failed" and not self.cluster.job_is_gone:
            self.poisoned = None
            self.cluster.update_job(resume_token="go on")
            self.clock.spawn(self._meddle())
            self._run_to_rest()
        return self

    def happens(self, fault):
        return self.clock.now < _FAULTS_END_AT and self.rng.random() < self.odds.get(fault, 0)

    def lag(self):
        return self.rng.uniform(0, 15) if self.happens("lag") else 0.01

    def _run_to_rest(self):
        require(self.clock.run(_MOST_STEPS), "the job ends", "it never comes to rest")
        self.referee.all_is_quiet()

    def _fate(self, assignment):
        if (assignment.stage, assignment.index) == self.poisoned:
            seconds, reason = self.poison
            return seconds, Failure(reason, "always")
        seconds = self.rng.uniform(1, 4) * (30 if self.happens("straggler") else 1)
        if self.happens("failure"):
            return seconds, Failure(self.rng.choice(("Crashed", "OutOfMemory")), "by chance")
        return seconds, None

    def _meddle(self):
        acts = (
            *(self._delete_a_pod, self._lose_a_node, self._lose_events, self._suspend) * 2,
            *(self._damage_output, self._remove_receipts, self._change_parallelism) * 2,
            self._delete_the_job,
        )
        for _ in range(self.rng.randint(0, 6)):
            yield self.rng.uniform(0, 15)
            act = self.rng.choice(acts)
            self.clock.log(act.__name__)
            act()

    def _some(self, things):
        things = list(things)
        return self.rng.sample(things, min(1, len(things)))

    def _delete_a_pod(self):
        for pod in self._some(self.cluster.pods.values()):
            self.cluster.delete(pod)

    def _lose_a_node(self):
        self.cluster.lose_node(self.rng.choice(NODES))

    def _lose_events(self):
        for master in self._some(self.cluster.watchers):
            master.lose_events(self.rng.uniform(1, 40))

    def _damage_output(self):
        for receipts in self._some(filter(None, self.store.receipts.values())):
            self.store.damage(receipts)

    def _remove_receipts(self):
        for receipts in self._some(filter(None, self.store.receipts.values())):
            self.store.remove(receipts)

    def _suspend(self):
        self._edit({"suspend": True})
        self.clock.after(self.rng.uniform(0, 20), self._edit, {"suspend": False})

    def _change_parallelism(self):
        self._edit({"parallelism": self.rng.randint(1, 5)})

    def _edit(self, fields):
        self.clock.log(fields)
        self.cluster.update_job(spec=self.cluster.job.spec.model_copy(update=fields))

    def _delete_the_job(self):
        if self.cluster.job.deleted_at is None:
            self.cluster.update_job(deleted_at=self.clock.now)


def replay(seed):
    simulation = Simulation(seed)
    try:
        simulation.run()
    finally:
        for moment, words in simulation.clock.trace:
            print(f"{moment:8.2f}", *words)


if __name__ == "__main__":
    replay(int(sys.argv[1]))
