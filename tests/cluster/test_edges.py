"""The edges at which a result could be wrong, in one job whose tasks are pods."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cluster.jobs import PATIENCE, unique
from tests.cluster.test_command import adopt

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]

PROGRAM = """
import decimal, json, os, sys, time
import podreduce as mr

def parse(path, line):
    name, amount = line.split()
    cents = decimal.Decimal(amount).quantize(decimal.Decimal("0.01"))
    yield name, {{"cents": cents, "large": float(amount) > 1, "hour": time.localtime(0)[3]}}

def row(name, joined):
    yield name, [str(joined[0]["cents"]), joined[0]["large"], joined[0]["hour"], joined[1]]

sums = {{name: mr.agg.sum(name) for name in ("cents", "large", "hour")}}
rows = mr.Job(map={{"rows": parse}}, reduce=sums)
known = mr.Job(map={{"known": lambda path, name: [(name, os.getenv("MODE"))]}})
job = rows.join(known, how="inner").then(row)

if __name__ == "__main__":
    decimal.getcontext().rounding = decimal.ROUND_HALF_UP
    os.environ |= {{"TZ": "ABC-3", "MODE": "here"}}
    time.tzset()
    pod = {{"env": [{{"name": "MODE", "value": "there"}}]}}
    inputs = {{"rows": "rows", "known": "known.txt"}}
    handle = job.submit(inputs, "out", name={name!r}, skip_bad_records=1, pod=pod)
    result = handle.wait({timeout})
    print(json.dumps([list(result.pairs()), result.skipped, result.notes]))
"""


def test_the_guards_state_exact_sums_a_join_and_no_leak(cluster):
    name = unique("edges")
    files = {
        "a.py": PROGRAM.format(name=name, timeout=PATIENCE),
        "known.txt": "ann",
        "rows/a.txt": "ann 2.665\nbob 1\nbob@example.org",
        "rows/_b.txt": "ann 2.665",
        "rows/.c.txt": "ann 9",
    }
    with tempfile.TemporaryDirectory() as here:
        Path(here, "rows").mkdir()
        for path, text in files.items():
            Path(here, path).write_text(text)
        ran = subprocess.run([sys.executable, "a.py"], cwd=here, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        adopt(cluster, name)
        assert "example.org" not in Path(here, "out/_SUCCESS").read_text()
    pairs, (skipped,), notes = json.loads(ran.stdout)
    assert pairs == [["ann", '["5.34",2,6,"there"]']]
    assert "bob@example.org" in skipped and notes == ["Left out as no data: rows/.c.txt"]
