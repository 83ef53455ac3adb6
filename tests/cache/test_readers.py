"""Random edits to files that are read in many ways. A cached or resumed run equals a plain one."""

import os
import random
import sqlite3
from contextlib import closing
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.spec.protocol import Failure, Report
from tests.support.inline import InlineJob, job_spec

JOB = """
import glob, linecache, multiprocessing, os, sqlite3, subprocess
import duckdb, numpy, pandas, polars, pyarrow.parquet

def in_a_pool(path):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(numpy.load, [path])[0]

def modified(path):
    return os.stat(path)[8]

def by_linecache(path):
    linecache.clearcache()
    return linecache.getline(path, 1)[2:]

READERS = {
    "pandas.parquet": lambda path: pandas.read_parquet(path)["k"][0],
    "pyarrow.parquet": lambda path: pyarrow.parquet.read_table(path, memory_map=True)["k"][0],
    "polars.parquet": lambda path: polars.scan_parquet(path).collect()["k"][0],
    "duckdb.parquet": lambda path: duckdb.connect().sql(f"from '{path}'").fetchall()[0][0],
    "mapped.npy": lambda path: numpy.load(path, mmap_mode="r")[0],
    "pool.npy": in_a_pool,
    "sqlite.db": lambda path: sqlite3.connect(path).execute("select k from t").fetchone()[0],
    "shell.sh": lambda path: subprocess.check_output(["sh", "-c", f". {path}; echo $K"], env={}),
    "system.sh": lambda path: os.system(f". {path}; exit $K") >> 8,
    "linecache.sh": by_linecache,
    "listed": lambda path: max(map(int, os.listdir(path))),
    "newest": lambda path: os.path.basename(max(glob.glob(f"{path}/*"), key=modified)),
    "present": lambda path: sum(n for n in range(3) if os.access(f"{path}/{n}", os.F_OK)),
    "linked": lambda path: os.readlink(path),
}

def look_up(_, name):
    value = READERS[name](f"{mr.params['data']}/{name}")
    yield name, int(value.as_py() if hasattr(value, "as_py") else value)

job = mr.Job(map=look_up, reduce=sum)
"""
NAMES = [line.split('"')[1] for line in JOB.splitlines() if line.startswith('    "')]


class Files:
    """Each reader has a file of its own, which holds 0, 1 or 2 in the same number of bytes."""

    def __init__(self, folder):
        self.folder, self.values, self._serials = folder, {}, count(1)
        self._database = None

    def write(self, name, value):
        path, self.values[name] = self.folder / "data" / name, value
        path.parent.mkdir(exist_ok=True)
        if name.endswith(".parquet"):
            pq.write_table(pa.table({"k": [value]}), path)
        elif name.endswith(".npy"):
            np.save(path, [value])
        elif name.endswith(".sh"):
            path.write_text(f"K={value}")
        elif name.endswith(".db"):
            self._update(path, value)
        elif name == "linked":
            path.unlink(missing_ok=True)
            path.symlink_to(str(value))
        else:
            path.mkdir(exist_ok=True)
            for other in [] if name == "newest" else list(path.iterdir()):
                other.unlink()
            (path / str(value)).touch()
            os.utime(path / str(value), (0, next(self._serials)))

    def _update(self, path, value):
        """The database stays open, so that the change is only in its write-ahead log."""
        self._database = self._database or sqlite3.connect(path)
        self._database.executescript(
            f"pragma journal_mode=wal; drop table if exists t; create table t as select {value} k"
        )

    def close(self):
        self._database.close()

    def job(self, **fields):
        output = f"{self.folder}/out{next(self._serials)}"
        params = {"data": f"{self.folder}/data"}
        return InlineJob(job_spec(JOB, NAMES, output, params=params, **fields))


def maps_of(job):
    return sum(task.startswith("map-") for task in job.ran)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.repeat] * (n >= 1)) for n in range(10)]
)
def test_only_the_tasks_whose_files_were_edited_run_again(tmp_path, seed):
    dice, cache = random.Random(seed), {"path": f"{tmp_path}/cache"}
    with closing(Files(tmp_path)) as files:
        for name in NAMES:
            files.write(name, 0)
        files.job().run()  # libraries read more on their first call in a process
        files.job(cache=cache).run()
        order = dice.sample(NAMES, len(NAMES))
        for edited in (order[:5], order[5:10], order[10:]):
            resumed = files.job()
            survive, failure = resumed.execute, Failure("UserError", "a fault", fatal=True)
            resumed.execute = lambda told, uid, survive=survive, failure=failure: (
                Report(failure=failure) if told.kind == "reduce" else survive(told, uid)
            )
            assert resumed.run().status.phase == "Failed"
            resumed.execute = survive
            for name in edited:
                files.write(name, (files.values[name] + dice.choice([1, 2])) % 3)
            right = sorted(f"{name}\t{value}" for name, value in files.values.items())
            assert sorted(files.job().run().lines()) == right
            for job in (resumed.resume(), files.job(cache=cache).run()):
                assert sorted(job.lines()) == right, edited
                assert maps_of(job) == len(edited), (edited, job.result().notes, job.status.reuse)
