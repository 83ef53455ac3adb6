"""What the main guard sets for its process reaches the tasks, or is refused by name."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.inline import run_inline

PROGRAM = """
import decimal, locale, os, sys, time
import podreduce as mr
from podreduce.job.packaging.bundle import bundle_job
{top}
job = mr.Job(map=mr.concurrent(lambda path, line: [(str({value}), None)], 2))
if __name__ == "__main__":
    {guard}
    open("bundle.zip", "wb").write(bundle_job(job))
    print(job.test([("a", "a")])[0][0], *next(job.run("in.txt", "out").pairs())[:1], sep="|")
"""
ROUNDED = "decimal.Decimal('2.665').quantize(decimal.Decimal('0.01'))"
ZONE = "os.environ['TZ'] = 'ABC-3'"


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("a")

    def run(value, guard, top=""):
        Path("a.py").write_text(PROGRAM.format(value=value, guard=guard, top=top))
        ran = subprocess.run([sys.executable, "a.py"], capture_output=True, text=True)
        return (ran.stdout + ran.stderr).strip()

    return run


@pytest.mark.parametrize(
    ("value", "guard", "top", "result"),
    [
        (ROUNDED, "decimal.getcontext().rounding = decimal.ROUND_HALF_UP", "", "2.67"),
        (
            "decimal.Decimal(2) / 3",
            "decimal.getcontext().prec = 28",
            "decimal.getcontext().prec = 3",
            "0." + "6" * 27 + "7",
        ),
        (
            "locale.setlocale(locale.LC_TIME)",
            "locale.setlocale(locale.LC_ALL, 'C.UTF-8')",
            "",
            "C.UTF-8",
        ),
        ("time.localtime(0).tm_hour", f"{ZONE}; time.tzset()", "", "3"),
        ("os.environ['MODE']", "os.environ['MODE'] = 'b'", "os.environ['MODE'] = 'a'", "b"),
    ],
)
def test_a_run_gives_what_job_test_gives(start, value, guard, top, result):
    assert start(value, guard, top) == f"{result}|{result}"


def test_a_zone_that_the_program_has_not_taken_itself_is_refused(start):
    assert "time.tzset()" in start("1", ZONE)


def test_a_variable_is_not_shipped_and_a_task_that_lacks_it_is_refused(start, monkeypatch):
    start(
        "os.getenv('KEY')", "os.environ['KEY'] = 'sec' + str(12 * 3456); os.environ['AWS_X'] = ''"
    )
    assert b"sec41472" not in Path("bundle.zip").read_bytes()

    def elsewhere():
        code = {"python": None, "bundle": os.path.abspath("bundle.zip")}
        return run_inline("", ["a"], os.path.abspath("elsewhere"), code=code)

    assert "os.environ['KEY']" in elsewhere().status.message
    monkeypatch.setenv("KEY", "the pod's own")
    assert elsewhere().lines() == ["the pod's own"]
