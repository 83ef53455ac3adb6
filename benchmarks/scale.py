"""The real scheduler at the MapReduce paper's scale, against a model of a cluster.

The model: the master decides once a second; a pod takes 2 s to start; a task's time is within 20 %
of its kind's usual time. The API server and the store are never the bottleneck.
"""

import json
import random
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace

from podreduce.scheduler import Attempt, Defaults, State, World, schedule
from podreduce.spec.job import parse_spec
from podreduce.spec.protocol import Assignment, Failure, Report
from podreduce.spec.status import JobStatus
from tests.support.scheduling import choice_of

_START_SECONDS = 2
_OTHER_TASK_SECONDS = 5  # a plan, seal, commit or cleanup
_STRAGGLER_SLOWDOWN = 5
_KILLED = 200
_PASSES_PER_WEIGHING = 10


@dataclass(frozen=True)
class Scenario:
    maps: int
    reducers: int
    slots: int
    map_seconds: float
    reduce_seconds: float
    failing: float = 0  # the share of map and reduce attempts that fail, part of the way through
    straggling: float = 0  # the share that run `_STRAGGLER_SLOWDOWN` times slower
    backups: bool = True
    kill_at: int | None = None  # when `_KILLED` running attempts are lost


@dataclass
class Measures:
    seconds: int = 0
    backups: int = 0
    largest_status: int = 0
    full_map_passes: list[float] = field(default_factory=list)  # CPU seconds of each


class Cluster:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.attempts: dict[str, Attempt] = {}
        self._changes: dict[int, list[Attempt]] = defaultdict(list)

    def start(self, told: Assignment, now: int) -> None:
        waiting = self.attempts[told.name] = Attempt.of(told, told.name, state=State.WAITING)
        seconds, report = self._fate(told)
        start, end = now + _START_SECONDS, now + _START_SECONDS + max(1, round(seconds))
        running = replace(waiting, state=State.RUNNING, started_at=start)
        self._changes[start].append(running)
        self._changes[end].append(replace(running, state=State.ENDED, ended_at=end, report=report))

    def advance(self, now: int) -> None:
        for attempt in self._changes.pop(now, ()):
            if attempt.name in self.attempts:
                self.attempts[attempt.name] = attempt
        if now == self.scenario.kill_at:
            running = [a for a in self.attempts.values() if a.state is State.RUNNING]
            lost = Report(Failure("Disrupted", "its pod was deleted"))
            for attempt in random.Random(now).sample(running, min(_KILLED, len(running))):
                self.attempts[attempt.name] = replace(attempt, state=State.ENDED, report=lost)

    def _fate(self, told: Assignment) -> tuple[float, Report]:
        scenario = self.scenario
        if told.kind not in ("map", "reduce"):
            steps = [(scenario.maps, scenario.reducers)]
            return _OTHER_TASK_SECONDS, Report(**choice_of(steps, told.kind, told.stage))
        # Seeded by name, so that an attempt fares the same in the runs that are compared.
        rng = random.Random(told.name)
        usual = scenario.map_seconds if told.kind == "map" else scenario.reduce_seconds
        seconds = usual * rng.uniform(0.8, 1.2)
        if rng.random() < scenario.straggling:
            seconds *= _STRAGGLER_SLOWDOWN
        if rng.random() < scenario.failing:
            return seconds * rng.random(), Report(Failure("UserError", "a long message " * 100))
        return seconds, Report(counters={"records": 1_000_000})


def simulate(scenario: Scenario) -> Measures:
    spec = parse_spec(
        {
            "code": {"module": "sort"},
            "inputs": [{"path": "s3://bucket/in"}],
            "output": {"path": "s3://bucket/out"},
            "maxAttempts": 30,
            "backupTasks": scenario.backups,
        }
    )
    defaults = Defaults(parallelism=scenario.slots, memory=1 << 30, follow_ups=False)
    cluster, status, measures = Cluster(scenario), JobStatus(), Measures()
    while not status.ended:
        now = measures.seconds = measures.seconds + 1
        cluster.advance(now)
        attempts = list(cluster.attempts.values())
        world = World(name="sort", uid="uid", defaults=defaults, attempts=attempts)
        before = time.process_time()
        decision = schedule(spec, status, world, now)
        spent, status = time.process_time() - before, decision.status
        if status.phase == "Mapping" and decision.start and len(attempts) > scenario.slots / 2:
            measures.full_map_passes.append(spent)
        if now % _PASSES_PER_WEIGHING == 0:
            size = len(json.dumps(status.to_fields()))
            measures.largest_status = max(measures.largest_status, size)
        for attempt in decision.stop:
            del cluster.attempts[attempt.name]
        for launch in decision.start:
            cluster.start(launch.assignment, now)
            measures.backups += launch.assignment.backup
    if status.phase != "Succeeded":
        raise RuntimeError(f"the simulated job failed: {status.message}")
    return measures


def report_size_and_cost() -> None:
    print("R = 5,000, tasks of 10 s, 30 % of attempts failing\n")
    print("| M | Slots | Largest status | CPU per pass, median |\n|---|---|---|---|")
    for maps, slots in ((20_000, 200), (20_000, 2000), (200_000, 2000)):
        measures = simulate(Scenario(maps, 5000, slots, 10, 10, failing=0.3))
        size, cost = measures.largest_status / 1024, statistics.median(measures.full_map_passes)
        print(f"| {maps:,} | {slots:,} | {size:.1f} KiB | {cost * 1000:.1f} ms |", flush=True)


def report_sort() -> None:
    sort = Scenario(15_000, 4000, 1700, map_seconds=20, reduce_seconds=200, straggling=0.005)
    even = replace(sort, straggling=0)
    print("\nThe paper's sort: M = 15,000 of 20 s, R = 4,000 of 200 s, 1,700 slots\n")
    print("| Cluster | Run | Time | Change | Backups |\n|---|---|---|---|---|")
    for cluster, normal in (("1 attempt in 200 is 5 × slower", sort), ("No stragglers", even)):
        runs = {"Normal": normal, "No backups": replace(normal, backups=False)}
        for moment in (120, 300, 600, 750):
            runs[f"{_KILLED} killed at {moment} s"] = replace(normal, kill_at=moment)
        usual = 0
        for run, scenario in runs.items():
            measures = simulate(scenario)
            usual = usual or measures.seconds
            figures = f"{measures.seconds} s | {measures.seconds / usual - 1:+.1%}"
            print(f"| {cluster} | {run} | {figures} | {measures.backups} |", flush=True)
    print("\nAt 750 s the last wave runs: a killed reduce starts over, and nothing hides its time.")


def main() -> None:
    report_size_and_cost()
    report_sort()


if __name__ == "__main__":
    main()
