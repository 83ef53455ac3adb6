"""Draws a graph of steps, its settings and its faults, and compares it with a sequential run.

Each graph runs at two split sizes, and its reducers must write the same bytes in both.
"""

import io
import os
import random
import tarfile
import uuid
from pathlib import Path
from unittest import mock

import podreduce as mr
from podreduce.io.outputs import lease
from podreduce.planner import total_order
from podreduce.planner.joins import JOIN_VARIABLE
from podreduce.planner.merging import OVERRIDE_VARIABLE
from podreduce.spec.job import parse_spec
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.options import merged
from tests.differential import endings
from tests.support import graphs
from tests.support.dying import Death
from tests.support.inline import InlineJob, interrupting, job_spec, run_attempt
from tests.support.waiting import SkippingClock

_OWN_SETTINGS = [{"nodeSelector": {"pool": "own"}}, {"splitSize": 90}, {"parallelism": 3}]
_LOSABLE = ["data", "data", "data", "receipts", "manifests"]


class GraphTrial:
    def __init__(self, seed, folder):
        self.dice = dice = random.Random(seed)
        self._folder = Path(folder).resolve()
        self._steps = graphs.draw_graph(dice)
        graphs.enrich(dice, self._steps)
        self._inputs = graphs.draw_inputs(dice, self._steps)
        self._right = graphs.Oracle(self._steps, self._inputs)
        self._ending = dice.choice(["pairs"] * 4 + list(endings.STEPS))
        self.mix = self._steps, self._ending
        self.happened = {f"the ending {self._ending}"}
        for step in graphs.with_bodies(self._steps):
            self.happened |= {step["detour"], step["right"] and step["how"]}
            self.happened |= {name for name, is_set in step.items() if is_set is True}

    def run(self):
        dice, right = self.dice, self._right
        pairs = {n: [("", line) for line in text.splitlines()] for n, text in self._inputs.items()}
        tested = graphs.job_of(mr, self._steps).test(pairs)
        assert {"emitted": [], "": tested} | tested.outputs == right.outputs
        if not right.outputs["emitted"] and "has_bad_records" not in self.happened:
            del right.outputs["emitted"]  # an output for `mr.emit` keeps some joins from fusing
        has_cache = dice.random() < 0.3
        self._paths = {name: self._write_input(name, text) for name, text in self._inputs.items()}
        with (
            mock.patch.object(lease, "time", SkippingClock()),
            # So that a few pairs are sampled as many would be.
            mock.patch.object(total_order, "_RECORDS_PER_PARTITION", 2),
        ):
            split_sizes = dice.sample([60, 200, None], 2)
            first, second = (self._check(self._run_job(has_cache, each)) for each in split_sizes)
        assert first == second, "the parts' bytes follow the split size"
        self._check_until(pairs, has_cache)

    def _check_until(self, pairs, has_cache):
        """With a cache, it meets the results of the whole job."""
        names = [step["name"] for step in self._steps if not step["is_unnamed"]]
        if names and self.dice.random() < 0.3:
            right = self._right.pairs_of(name := self.dice.choice(names))
            assert graphs.job_of(mr, self._steps).test(pairs, until=name) == right
            self._ending = "pairs"
            job = self._run_job(has_cache, None, until=name)
            assert endings.pairs_in("pairs", job.result()) == right
            self.happened.add("until a step")

    def _write_input(self, name, text):
        reads_itself = any(step["reads_itself"] for step in graphs.with_bodies(self._steps))
        if reads_itself or self.dice.random() < 0.7:
            (path := self._folder / name).write_text(text)
            return str(path)
        self.happened.add("a tar input")
        with tarfile.open(path := self._folder / f"{name}.tar", "w") as archive:
            for number, line in enumerate(text.splitlines()):
                (header := tarfile.TarInfo(f"{number}.txt")).size = len(line)
                archive.addfile(header, io.BytesIO(line.encode()))
        return str(path)

    def _run_job(self, has_cache, split_size, until=None):
        dice, folder = self.dice, self._folder
        named = [step["name"] for step in self._steps if not step["is_unnamed"]]
        format = "text" if self._ending == "write" else self._ending
        spec = job_spec(
            graphs.source_of(self._steps) + endings.source_of(self._ending),
            [{"name": name, "path": path} for name, path in self._paths.items()],
            {"path": f"{folder}/out-", "format": format, "overwrite": True},
            namedOutputs={
                name: {"path": f"{folder}/out-{name}", "format": "pairs"}
                for name in self._right.outputs
                if name
            },
            cache={"path": f"{folder}/cache"} if has_cache else None,
            params={"skips": "yes"},
            skipBadRecords=10**5 * ("has_bad_records" in self.happened),
            splitSize=split_size,
            parallelism=dice.choice([1, 2, 8]),
            steps={name: dice.choice(_OWN_SETTINGS) for name in named if dice.random() < 0.3},
        )
        if until:
            spec = parse_spec(merged(spec.to_fields(), {"code": {"until": until}}))
        overrides = {
            OVERRIDE_VARIABLE: dice.choice(["always", "never"]),
            JOIN_VARIABLE: dice.choice(["shuffle", "broadcast"]),
        }
        self._arm_faults(job := InlineJob(spec))
        job.has_follow_ups = spec.parallelism > 1
        with mock.patch.dict(os.environ, overrides):
            return job.run()

    def _arm_faults(self, job):
        """Before some attempts a file of working data is lost. Others die, or meet a backup."""
        dice, survive = self.dice, job.execute
        losses, kills, backups = (
            dice.sample(range(1, 40), dice.choice([0, 1, 3])) for _ in range(3)
        )

        def execute(assignment, uid):
            if len(job.ran) in losses:
                self._lose_a_file(Path(job.scratch, "work", dice.choice(_LOSABLE)))
            self.happened |= {"a plan after a loss"} if assignment.loss else set()
            if any(Path(job.scratch, "work", "manifests").glob("*-branch*")):
                self.happened.add("branches that overlap")
            if len(job.ran) in kills:
                return Death(dice.randint(1, 15), dice.random() < 0.5).run(
                    job.spec, assignment, uid
                )
            if len(job.ran) not in backups or assignment.kind not in (*WORK_KINDS, "seal"):
                return survive(assignment, uid)

            def back_up():
                self.happened.add("attempts that overlap")
                survive(assignment, uuid.uuid4().hex)

            # The other attempt runs whole, just before this one stores its last document.
            last = "/receipts/" if assignment.kind in WORK_KINDS else f"/manifests/{uid}.json"
            return run_attempt(job.spec, assignment, uid, interrupting("put", last, back_up))

        job.execute = execute

    def _lose_a_file(self, folder):
        # Names hold UIDs, so only the order in which files were written is the same each time.
        files = sorted(filter(Path.is_file, folder.rglob("*")), key=lambda p: p.stat().st_mtime_ns)
        share = self.dice.random()
        if files:
            files[int(share * len(files))].unlink()

    def _check(self, job):
        """Returns the bytes of the parts that reducers have written."""
        result, right = job.result(), self._right
        found = {name: list(mr.read_pairs(folder)) for name, folder in result.outputs.items()}
        assert found | {"": endings.pairs_in(self._ending, result)} == right.outputs
        assert {n: count for n, count in result.counters.items() if "." not in n} == right.counters
        shown = {step.name: step.records_out for step in result.steps}
        for name in (step["name"] for step in self._steps if not step["is_unnamed"]):
            assert shown[name] == len(right.pairs_of(name)), "the table of steps is wrong"
        assert not list(self._folder.rglob(".podreduce-pending-*"))
        maps = {name.partition(".")[0] for name in result.counters if ".map." in name}
        if maps - {task.partition("-")[0] for task in job.ran if "-map-" in task}:
            self.happened.add("a fused map")
        self.happened |= {name.partition(".")[2] for name, n in result.counters.items() if n}
        names = [step["name"] for step in self._steps if step["reduce"] and step.get("is_output")]
        names += [""] if self._steps[-1]["reduce"] and self._ending == "pairs" else []
        parts = (part for name in names for part in self._folder.glob(f"out-{name}/part-*"))
        return {part: part.read_bytes() for part in parts}
