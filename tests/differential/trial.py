"""Draws a job, its data and a mix of features from a seed, and compares it with the oracle.

Each seed also draws a graph of steps, in `graph_trial`.

python -m tests.differential.trial --seeds 2000       many, in a process for each core
python -m tests.differential.trial --first 17 --seeds 1    one again
"""

import argparse
import os
import random
import shlex
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

from podreduce.common import tracer
from podreduce.io.formats import json_blocks, text
from podreduce.io.formats.arrow.type_names import parse_type
from podreduce.io.formats.csv import plain_blocks
from podreduce.io.outputs import lease
from podreduce.io.outputs.retyping import retype
from podreduce.planner.merging import OVERRIDE_VARIABLE
from podreduce.storage import Router
from podreduce.worker.context import TaskContext
from tests.differential import files, functions
from tests.differential.graph_trial import GraphTrial
from tests.differential.oracle import expected
from tests.support import web
from tests.support.dying import Death
from tests.support.inline import InlineJob, job_spec
from tests.support.journals import damage, journal_files, journalling_every_call
from tests.support.sharing import run_backup, sharing_every_task
from tests.support.waiting import SkippingClock

SHAPES = ["map", "map, map", "spread", "sorted spread", "combined", "sum, map", "spread, total"]
KINDS = ["plain", "batched", "concurrent", "concurrent batches", "async"]
SOURCE = Path(functions.__file__).read_text()


@dataclass
class Mix:
    """The features of one trial. A new feature gets a field here."""

    shape: str
    kind: str
    later_kind: str
    total_order: bool
    format: str
    is_compressed: bool
    has_day_folders: bool
    ending: bytes
    skips: bool
    output_format: str
    compression: str | None
    partitioning: str | None
    split_size: int
    reducers: int
    buffer: int
    merges: str
    has_cache: bool
    kills: int
    has_outage: bool
    is_on_the_hub: bool
    rows_per_file: int | None
    journals: bool
    shares: bool
    has_follow_ups: bool

    @classmethod
    def draw(cls, dice):
        def chance(share):
            return dice.random() < share

        format = dice.choice(["lines", "csv", "jsonl", "array", "parquet", "pairs"])
        has_columns = format in files.HAS_COLUMNS
        kind = dice.choice(
            [*KINDS, "executor", "per task", *["tables", "by column"] * 2 * has_columns]
        )
        output_format = dice.choice(
            ["text", "pairs", "jsonl", "jsonl", "parquet", "parquet", "csv"]
        )
        can_partition = output_format in ("jsonl", "parquet")
        partitioning = dice.choice([None, "whole", "days", "days"]) if can_partition else None
        return cls(
            shape=dice.choice(SHAPES),
            kind=kind,
            later_kind=dice.choice([*KINDS, "per task"]),
            total_order=chance(0.3),
            format=format,
            is_compressed=format != "parquet" and chance(0.2),
            has_day_folders=has_columns and chance(0.4),
            ending=dice.choice([b"\n", b"\r\n"]),
            skips=kind != "per task" and chance(0.5),
            output_format=output_format,
            compression=dice.choice([None, None, "gzip", "zstd"]),
            partitioning=partitioning,
            split_size=dice.choice([150, 400, 1000, 10**6]) * (10 if format == "parquet" else 1),
            reducers=dice.randint(1, 3),
            buffer=dice.choice([1, 400, 1 << 20]),
            merges=dice.choice(["always", "never"]),
            has_cache=chance(0.4),
            kills=dice.choice([0, 0, 1, 3]),
            has_outage=chance(0.3),
            is_on_the_hub=chance(0.2),
            rows_per_file=None if partitioning else dice.choice([None, None, 1, 5]),
            journals=(journalling := dice.random()) < 0.6,
            shares=journalling < 0.3,
            has_follow_ups=int(1000 * journalling) % 2 == 0,
        )


class Trial:
    """One or more runs to the same outputs, each after more input has come or some has changed."""

    def __init__(self, seed, folder):
        self.dice = random.Random(seed)
        self.mix = Mix.draw(self.dice)
        self.happened = set()  # what the runs really went through
        self._folder = Path(folder).resolve()
        self._outage = self._folder / "outage"
        self._records = {}  # by file
        self._ids = iter(range(10**6))
        self._kept = {"out": [], "side": []}

    def run(self):
        mix = self.mix
        with ExitStack() as stack:
            for patch in (
                mock.patch.object(TaskContext, "sort_bytes", mix.buffer),
                mock.patch.dict(os.environ, {OVERRIDE_VARIABLE: mix.merges}),
                mock.patch.object(lease, "time", SkippingClock()),
                # So that a few rows take the paths that many would.
                mock.patch.object(text, "WINDOW_BYTES", 200),
                mock.patch.object(json_blocks, "_LEAST_TABLE_BYTES", 100),
                mock.patch.object(plain_blocks, "_LEAST_BYTES", 100),
            ):
                stack.enter_context(patch)
            if mix.journals:
                stack.enter_context(
                    (sharing_every_task if mix.shares else journalling_every_call)()
                )
            self._hub = stack.enter_context(web.hub()) if mix.is_on_the_hub else None
            for _ in range(1 + (mix.has_cache or mix.partitioning == "days")):
                for _ in range(self.dice.randint(1, 2)):
                    self._write_file()
                self._check(self._run_job())

    def _write_file(self):
        dice, mix = self.dice, self.mix
        day, step = dice.choice("abc"), dice.choice([1, 1, 0.25])
        rows = [self._row(day, step) for _ in range(dice.randint(1, 14))]
        if mix.skips and mix.format in files.HAS_BAD_LINES:
            rows.insert(dice.randint(1, len(rows)), None)
        extension = files.EXTENSIONS.get(mix.format, f".{mix.format}") + ".gz" * mix.is_compressed
        inner = f"day={day}" if mix.has_day_folders else day
        path = self._folder / "in" / inner / f"{dice.randrange(2)}{extension}"
        hidden = {"day"} if mix.has_day_folders else set()
        stored = [row and {k: v for k, v in row.items() if k not in hidden} for row in rows]
        places = files.write_input(path, mix.format, stored, mix.ending)
        places = list(map(self._as_given, places))
        self._records[path] = list(zip(places, rows, strict=True))
        self._latest_day = inner

    def _as_given(self, path):
        return str(path).replace(str(self._folder), "hf://datasets/o/d") if self._hub else str(path)

    def _row(self, day, step):
        amount = self.dice.randrange(12) * step  # quarters add up exactly, in any grouping
        if self.mix.skips and self.dice.random() < 0.15:
            amount = functions.POISON
        return {
            "id": next(self._ids),
            "group": self.dice.choice("xyz"),
            "day": day,
            "amount": amount,
            **({"unused": "u"} if self.mix.kind == "by column" else {}),
        }

    def _run_job(self):
        mix, folder = self.mix, self._folder
        self._input = folder / "in" / (self._latest_day if mix.partitioning == "days" else "")
        if self._hub:
            self._hub.commit({str(p.relative_to(folder)): p.read_bytes() for p in self._records})
        shape = {"partitionBy": ["day"]} if mix.partitioning else {}
        shape |= {"overwritePartitions": True} if mix.partitioning == "days" else {}
        main = {"format": mix.output_format, "compression": mix.compression, "overwrite": True}
        main["overwrite"] = (folder / "out").exists() or not mix.has_follow_ups
        arguments = mix.shape, mix.kind, mix.later_kind, mix.total_order
        spec = job_spec(
            f"{SOURCE}\njob = job_of{arguments!r}",
            [{"path": self._as_given(self._input), "header": mix.format == "csv" or None}],
            {"path": f"{folder}/out", **main, **shape, "rowsPerFile": mix.rows_per_file},
            namedOutputs={"side": {"path": f"{folder}/side", **shape}},
            cache={"path": f"{folder}/cache"} if mix.has_cache else None,
            params={"outage": str(self._outage)},
            splitSize=mix.split_size,
            reducers=mix.reducers,
            skipBadRecords=100 * mix.skips,
            maxAttempts=1,
        )
        job = InlineJob(spec)
        job.has_follow_ups = mix.has_follow_ups
        self._arm_kills(job)
        if mix.shares:
            self._arm_backups(job)
        if mix.has_outage:
            self._outage.touch()
        job.run()
        self._outage.unlink(missing_ok=True)
        if job.status.reason == "OutOfMemory":
            self.happened.add("a resume")
            job.resume()
        if job.status.reason == "TypeConflict":
            self.happened.add("a retype")
            _, table, *words = shlex.split(job.status.message.partition(": podreduce ")[2])
            retype(
                Router(), table, dict(zip(words[::2], map(parse_type, words[1::2]), strict=True))
            )
            job.resume()
        return job

    def _arm_kills(self, job):
        """Each kill strikes one attempt, at one of its calls to the store."""
        dice, survive = self.dice, job.execute
        kinds = Counter(dice.choices(["plan", "map", "seal", "reduce", "commit"], k=self.mix.kills))

        def execute(assignment, uid):
            if self.mix.journals and dice.random() < 0.1 and (found := journal_files(self._folder)):
                damage(random.Random(len(found)).choice(found), random.Random(len(found)))
            if not kinds[assignment.kind]:
                return survive(assignment, uid)
            kinds[assignment.kind] -= 1
            most = 60 if assignment.kind == "commit" else 15
            death = Death(dice.randint(1, most), after_effect=dice.random() < 0.5)
            report = death.run(job.spec, assignment, uid)
            self.happened |= {f"a killed {assignment.kind}"} if death.struck else set()
            return report

        job.execute = execute

    def _arm_backups(self, job):
        """One or two take calls of each task, and some of them die."""
        dice, alone = random.Random(len(self._records) + self.mix.split_size), job.execute

        def execute(assignment, uid):
            for _ in range(dice.randint(1, 2) if assignment.may_offer else 0):
                death = Death(dice.choice([dice.randint(1, 40), 10**6]), dice.random() < 0.5)
                function, owned = dice.choice([1, 1, 2]), dice.randint(1, 3)
                run_backup(partial(death.run, job.spec), assignment, function, owned)
                self.happened.add("a killed sharing backup" if death.struck else "a sharing backup")
            return alone(assignment, uid)

        job.execute = execute

    def _check(self, job):
        mix, result = self.mix, job.result()
        read = sorted(str(path) for path in self._records if path.is_relative_to(self._input))
        right = expected(mix.shape, [each for path in read for each in self._records[Path(path)]])
        is_sorted = mix.total_order and mix.shape in ("spread", "sum, map", "spread, total")
        has_order = mix.shape.startswith("map") or is_sorted or mix.reducers == 1
        for name, rows in (("out", right.rows), ("side", right.side)):
            if mix.partitioning == "days":
                days = {row["day"] for row in right.rows + right.side}
                rows = self._kept[name] = [
                    r for r in self._kept[name] if r["day"] not in days
                ] + rows
            if mix.partitioning:
                rows = sorted(rows, key=lambda row: row["day"])
            found = files.read_output(self._folder / name)
            if not (has_order and (name == "out" or mix.shape.startswith("map"))):
                found, rows = (sorted(each, key=_any_order) for each in (found, rows))
            assert found == rows, name
        own = {name: count for name, count in result.counters.items() if "." not in name}
        assert own == dict(right.counters)
        assert sorted(skip.split(": ")[0] for skip in result.skipped) == sorted(right.skipped)
        assert not list(self._folder.rglob(".podreduce-pending-*"))
        self.happened |= {name for name, count in result.counters.items() if count and "." in name}


def _any_order(row):
    return [row.get(name) for name in ("day", "group", "amount", "id", "from") if name in row]


def try_seed(seed, kind=Trial):
    """Returns what happened in it."""
    with tempfile.TemporaryDirectory() as folder:
        trial = kind(seed, folder)
        try:
            trial.run()
        except Exception as error:
            error.add_note(
                f"{trial.mix}\nAgain: python -m {__spec__.name} --first {seed} --seeds 1"
            )
            raise
    return trial.happened


def _fault_in(seed):
    with open(os.devnull, "w") as nowhere, mock.patch.object(sys, "stdout", nowhere):
        try:
            try_seed(seed)
            try_seed(seed, GraphTrial)
        except Exception:
            return traceback.format_exc()
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=2000, help="how many to try")
    options = parser.parse_args()
    seeds, faults = range(options.first, options.first + options.seeds), 0
    os.environ.update(tracer.preloading())  # for the processes that run the trials
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for fault in filter(None, pool.map(_fault_in, seeds)):
            faults += 1
            print(fault, flush=True)
    print(f"{len(seeds) - faults} passed, {faults} failed")
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
