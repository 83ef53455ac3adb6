"""A job on a table: the real scheduler, with attempts that do only what a test tells them to."""

from dataclasses import replace
from itertools import count

import msgspec

from podreduce.scheduler import Attempt, Defaults, State, World, schedule
from podreduce.spec.job import parse_spec
from podreduce.spec.names import WORK_KINDS, default_label
from podreduce.spec.protocol import Assignment, Failure, NextStage, Report
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import JobStatus
from podreduce.workdir.stages import stage_number

MEMORY = 512 << 20
SMALLEST_SPEC = {
    "code": {"python": "job = None"},
    "inputs": [{"path": "s3://bucket/in"}],
    "output": {"path": "s3://bucket/out"},
}


def spec_with(**fields):
    return parse_spec(SMALLEST_SPEC | fields)


def stages_of_a_line(steps):
    """What plans and seals report for steps that are never fused. A step is (maps, reducers)."""
    waves = [
        (step, kind, tasks)
        for step, shape in enumerate(steps)
        for kind, tasks in zip(("map", "reduce"), shape, strict=True)
        if tasks
    ]

    def by_kind(some):
        return tuple(sum(n for _, kind, n in some if kind == each) for each in WORK_KINDS)

    return [
        NextStage(
            stage_number(step, kind),
            kind,
            tasks,
            label=default_label(step),
            steps=f"step{step + 1}" if len(steps) > 1 else "",
            is_last=at == len(waves) - 1,
            earlier=by_kind(waves[:at]),
            later=by_kind(waves[at + 1 :]),
        )
        for at, (step, kind, tasks) in enumerate(waves)
    ]


def choice_of(steps, kind, stage, loss=None):
    """The fields that the report of a plan or a seal has in a job of these steps."""
    stages = stages_of_a_line(steps) if kind in ("plan", "seal") else []
    if loss and (again := [each for each in stages if each.number == loss.stage]):
        done = IndexSet.parse(loss.tasks).complement(again[0].tasks) if loss.tasks else ""
        return {"next": again[0], "done": str(done)}
    return {"next": next((each for each in stages if each.number > stage), None)}


class Table:
    """Attempts are named as in `map-3/0`, from 0 in each epoch. Each move ends with one pass."""

    def __init__(self, *, follow_ups=False, **spec):
        self.spec = spec_with(**spec)
        self.status = JobStatus()
        defaults = Defaults(parallelism=4, memory=MEMORY, image="worker:1", follow_ups=follow_ups)
        self.world = World(name="job", uid="job-uid", defaults=defaults, attempts=())
        self.now = 1000.0
        self.attempts = {}
        self.launches = {}
        self.started = self.stopped = ()
        self.starts_at_once = True
        self.steps = [(1, 1)]
        self._serials = count()

    @classmethod
    def planned(cls, *shapes, **options):
        return cls(**options).decide().succeed("plan/0", steps=list(shapes))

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
        first = self.status.checkpoint.first_attempts.get(assignment.kind, 0)
        name = f"{assignment.task}/{assignment.attempt - first}"
        self.launches[name] = launch
        self.attempts[name] = Attempt.of(assignment, f"uid-{serial}", state=State.WAITING)
        if self.starts_at_once:
            self.change(name, state=State.RUNNING, started_at=self.now, node=f"node-{serial}")
        return name

    def change(self, name, **fields):
        """No pass follows."""
        self.attempts[name] = replace(self.attempts[name], **fields)
        return self

    def end(self, *names, steps=None, stage=(), **report):
        """No pass follows. A plan takes the job's `steps`; `stage` changes the next one."""
        self.steps = self.steps if steps is None else steps
        for name in names:
            attempt, launch = self.attempts[name], self.launches.get(name)
            loss = launch and launch.assignment.loss
            chosen = choice_of(self.steps, attempt.kind, attempt.stage, loss)
            if stage:
                chosen["next"] = msgspec.structs.replace(chosen["next"], **stage)
            fields = report if "failure" in report else chosen | report
            self.change(name, state=State.ENDED, ended_at=self.now, report=Report(**fields))
        return self

    def follow_up(self, name):
        """The attempt succeeds, and so does the seal or the commit that it then runs."""
        later = msgspec.convert(msgspec.to_builtins(self.assignment(name).follow_up), Assignment)
        chosen = choice_of(self.steps, later.kind, later.stage)
        return self.succeed(name, follow_up=later.digest, counters={"all": 9}, **chosen)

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
