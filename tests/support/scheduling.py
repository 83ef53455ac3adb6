"""A job on a table: the real scheduler, with attempts that do only what a test tells them to."""

from dataclasses import replace
from itertools import count

from podreduce.schedule import Attempt, Defaults, State, World, schedule
from podreduce.spec.job import parse_spec
from podreduce.spec.protocol import Failure, Report
from podreduce.spec.status import JobStatus

MEMORY = 512 << 20
SMALLEST_SPEC = {
    "code": {"python": "job = None"},
    "inputs": [{"path": "s3://bucket/in"}],
    "output": {"path": "s3://bucket/out"},
}


def spec_with(**fields):
    return parse_spec(SMALLEST_SPEC | fields)


class Table:
    """Attempts are named `task/number`, as in `map-3/0`. Each move ends with one pass."""

    def __init__(self, *, early_seal=False, **spec):
        self.spec = spec_with(**spec)
        self.status = JobStatus()
        defaults = Defaults(parallelism=4, memory=MEMORY, image="worker:1", early_seal=early_seal)
        self.world = World(name="job", uid="job-uid", defaults=defaults, attempts=())
        self.now = 1000.0
        self.attempts = {}
        self.launches = {}
        self.started = self.stopped = ()
        self.starts_at_once = True
        self._serials = count()

    @classmethod
    def planned(cls, *steps, **options):
        table = cls(**options).decide()
        return table.succeed("plan/0", steps=list(steps))

    @property
    def live(self):
        return [name for name, attempt in self.attempts.items() if attempt.live]

    def assignment(self, name):
        return self.launches[name].assignment

    def ask(self):
        world = replace(self.world, attempts=list(self.attempts.values()))
        return schedule(self.spec, self.status, world, self.now)

    def decide(self):
        self.decision = self.ask()
        self.status = JobStatus.model_validate(self.decision.status.to_fields())
        self.stopped = [name for name, one in self.attempts.items() if one in self.decision.stop]
        for name in self.stopped:
            del self.attempts[name]
        launches = self.decision.start if self.world.refusal is None else ()
        self.started = [self._start(launch) for launch in launches]
        return self

    def _start(self, launch):
        assignment, serial = launch.assignment, next(self._serials)
        name = f"{assignment.task}/{assignment.attempt}"
        self.launches[name] = launch
        self.attempts[name] = Attempt.of(assignment, f"uid-{serial}", state=State.WAITING)
        if self.starts_at_once:
            self.change(name, state=State.RUNNING, started_at=self.now, node=f"node-{serial}")
        return name

    def change(self, name, **fields):
        """No pass follows."""
        self.attempts[name] = replace(self.attempts[name], **fields)
        return self

    def end(self, *names, **report):
        """No pass follows."""
        for name in names:
            self.change(name, state=State.ENDED, ended_at=self.now, report=Report(**report))
        return self

    def succeed(self, *names, **report):
        return self.end(*names, **report).decide()

    def fail(self, name, reason="UserError", message="boom", **failure):
        return self.end(name, failure=Failure(reason, message, **failure)).decide()

    def lose(self, name):
        self.change(name, leaving=True).fail(name, "Disrupted", "its pod was deleted")
        del self.attempts[name]
        return self

    def wait(self, seconds):
        self.now += seconds
        return self.decide()

    def wake(self):
        self.now = self.decision.wake_at
        return self.decide()

    def edit(self, **spec):
        self.spec = parse_spec(self.spec.to_fields() | spec)
        return self.decide()

    def show(self, **world):
        self.world = replace(self.world, **world)
        return self.decide()

    def delete(self):
        return self.show(deleted_at=self.now)

    def run_until(self, task):
        while not any(name.startswith(task) for name in self.live):
            assert self.live, f"{task} never started"
            self.succeed(*self.live)
        return self

    def finish(self):
        return self.run_until("cleanup").succeed(*self.live)
