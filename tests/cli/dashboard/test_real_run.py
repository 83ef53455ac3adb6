import re
import subprocess
import sys

import pytest

from podreduce.cli.dashboard import charts
from podreduce.cli.dashboard.local_runs import LocalRuns
from podreduce.cli.dashboard.site import open_site
from podreduce.client.local import runner
from podreduce.client.local.history import find_run
from podreduce.client.views.local import view_of_run
from podreduce.client.views.steps import steps_of
from podreduce.errors import JobFailed
from podreduce.storage import Router
from tests.support.dashboard import log_link, page, serving
from tests.support.inline import WORD_COUNT, job_spec

JOB = """
import os
import podreduce as mr

def words(path, line):
    if not os.path.exists(mr.params["marker"]):
        os.mkdir(mr.params["marker"])
        print("about to fail")
        raise KeyError("only once")
    return ((word, 1) for word in line.split())

job = mr.Job(map=words, reduce=sum)
"""


def test_a_run_with_a_retry(tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "in.txt").write_text("to be or not to be\n")
    options = f"-i in.txt -o out --reducers 2 --param marker={tmp_path}/marker"
    podreduce = [sys.executable, "-c", "from podreduce.cli import main; main()"]
    subprocess.run([*podreduce, "run", "job.py", *options.split()], check=True)

    maps = [a for a in LocalRuns(str(tmp_path)).job("out").attempts if a.kind == "map"]
    assert [(a.outcome, a.retry) for a in maps] == [("failed", False), ("succeeded", True)]
    with serving(open_site("out", None, None)) as url:
        overview = page(url)
        assert "about to fail" in page(url + log_link(overview))
    assert "Input <small>19 B" in overview
    assert re.search(r"Shuffle <small>[1-9]", overview)
    assert f"Output <small>{len('be 2 not 1 or 1 to 2 ')} B" in overview
    assert "Records by reducer" in overview


def test_a_loop_shows_its_round_and_only_its_latest_stages(tmp_path):
    source = """
def body(job):
    return job.join(first, name="look").then(lambda k, v: [(k, v[0] - 1 + 0 // (v[0] - 1))])
first = mr.Job(map=lambda path, line: [(line, 14)])
job = first.repeat(body, times=20, name="loop")
"""
    with pytest.raises(JobFailed, match="failed in round 14"):
        runner.run(job_spec(source, ["a"], tmp_path / "out", maxAttempts=1), "loop")
    view = view_of_run(Router(), find_run(Router(), str(tmp_path / "out")))
    assert [(each.label, each.round) for each in view.latest_stages] == [
        ("", 0),
        ("look", 14),
    ]
    assert {each.round for each in view.attempts} == {0, *range(4, 15)}
    steps = [(s.name, s.state, s.round) for s in steps_of(view)]
    assert steps[:3] == [("step1", "succeeded", 0), ("loop", "failed", 14), ("look", "failed", 0)]


def test_the_graph_has_each_steps_state_and_records(tmp_path):
    source = (
        WORD_COUNT
        + """
total = job.then(map=lambda word, n: [("all", n)], reduce=sum, name="total")
job = job.then(map=lambda word, n: [(word, 1 / (n - 2))], side={"t": total}, name="odd")
job = job.then(reduce=sum)
"""
    )
    with pytest.raises(JobFailed):
        runner.run(job_spec(source, ["b a b"], tmp_path / "out", maxAttempts=1), "graph")
    view = view_of_run(Router(), find_run(Router(), str(tmp_path / "out")))
    drawing = charts.graph(steps_of(view))
    assert [
        (s.name, s.state, s.totals.records_in, s.totals.records_out) for s, _, _ in drawing.rows
    ] == [
        ("step1", "succeeded", 1, 2),
        ("total", "succeeded", 2, 1),
        ("odd", "failed", 2, 0),
        ("step4", "failed", 0, 0),
    ]
    assert [arrow.is_side for arrow in drawing.arrows] == [False, False, True, False]
