"""Draws a graph of steps, its settings and its faults, and compares it with a sequential run."""

import os
import random
from pathlib import Path
from unittest import mock

import podreduce as mr
from podreduce.outputs import lease
from podreduce.planning.merging import OVERRIDE_VARIABLE
from podreduce.planning.shapes import JOIN_VARIABLE
from tests.support import graphs
from tests.support.dying import Death
from tests.support.inline import InlineJob, job_spec
from tests.support.waiting import SkippingClock

_OWN_NODES = {"nodeSelector": {"pool": "own"}}
_LOSABLE = ["data", "data", "data", "receipts", "manifests"]


class GraphTrial:
    def __init__(self, seed, folder):
        self.dice = dice = random.Random(seed)
        self._folder = Path(folder).resolve()
        self._steps = graphs.draw_graph(dice)
        self._inputs = graphs.draw_inputs(dice, self._steps)
        self._right = graphs.Oracle(self._steps, self._inputs)
        self.mix = self._steps
        self.happened = set()

    def run(self):
        dice, right = self.dice, self._right
        pairs = {n: [("", line) for line in text.splitlines()] for n, text in self._inputs.items()}
        tested = graphs.job_of(mr, self._steps).test(pairs)
        assert {"emitted": [], "": tested} | tested.outputs == right.outputs
        has_cache = dice.random() < 0.3
        overrides = {
            OVERRIDE_VARIABLE: dice.choice(["always", "never"]),
            JOIN_VARIABLE: dice.choice(["shuffle", "broadcast"]),
        }
        with (
            mock.patch.dict(os.environ, overrides),
            mock.patch.object(lease, "time", SkippingClock()),
        ):
            for _ in range(1 + has_cache):
                self._check(self._run_job(has_cache))

    def _run_job(self, has_cache):
        dice, folder = self.dice, self._folder
        for name, text in self._inputs.items():
            if not (folder / name).exists():
                (folder / name).write_text(text)
        spec = job_spec(
            graphs.source_of(self._steps),
            [{"name": name, "path": str(folder / name)} for name in self._inputs],
            {"path": f"{folder}/out-", "format": "pairs", "overwrite": True},
            namedOutputs={n: {"path": f"{folder}/out-{n}"} for n in self._right.outputs if n},
            cache={"path": f"{folder}/cache"} if has_cache else None,
            splitSize=dice.choice([60, 200, None]),
            parallelism=dice.choice([1, 2, 8]),
            steps={step["name"]: _OWN_NODES for step in self._steps if dice.random() < 0.2},
        )
        job = InlineJob(spec)
        self._arm_faults(job)
        return job.run()

    def _arm_faults(self, job):
        """Before some attempts a file of working data is lost, and some attempts die."""
        dice, survive = self.dice, job.execute
        losses = dice.sample(range(1, 40), dice.choice([0, 1, 3]))
        kills = dice.sample(range(1, 40), dice.choice([0, 1, 3]))

        def execute(assignment, uid):
            if len(job.ran) in losses:
                self._lose_a_file(Path(job.scratch, "work", dice.choice(_LOSABLE)))
            self.happened |= {"a plan after a loss"} if assignment.loss else set()
            if len(job.ran) not in kills:
                return survive(assignment, uid)
            return Death(dice.randint(1, 15), dice.random() < 0.5).run(job.spec, assignment, uid)

        job.execute = execute

    def _lose_a_file(self, folder):
        # Names hold UIDs, so only the order in which files were written is the same each time.
        files = sorted(filter(Path.is_file, folder.rglob("*")), key=lambda p: p.stat().st_mtime_ns)
        share = self.dice.random()
        if files:
            files[int(share * len(files))].unlink()

    def _check(self, job):
        result, right = job.result(), self._right
        found = {name: list(mr.read_pairs(f"{self._folder}/out-{name}")) for name in right.outputs}
        assert found == right.outputs
        assert {n: count for n, count in result.counters.items() if "." not in n} == right.counters
        assert not list(self._folder.rglob(".podreduce-pending-*"))
        maps = {name.partition(".")[0] for name in result.counters if ".map." in name}
        if maps - {task.partition("-")[0] for task in job.ran if "-map-" in task}:
            self.happened.add("a fused map")
        self.happened |= {name.partition(".")[2] for name in result.counters}
