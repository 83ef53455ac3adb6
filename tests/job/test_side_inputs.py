"""Each step and each round sees its own side inputs, and leaves them as they were."""

import sys
from types import ModuleType

import pytest

import podreduce as mr
from podreduce.errors import JobError
from tests.support.inline import run_inline

MEMOS = {
    "cache": "@functools.cache\ndef table(): return dict(mr.side['s'])",
    "two caches": """
@functools.cache
def inner(): return mr.side['s']
@functools.lru_cache(1)
def table(): return dict(inner())""",
    "global": """
kept = None
def table():
    global kept
    kept = kept or dict(mr.side['s'])
    return kept""",
    "dict": """
kept = {}
def table():
    if not kept: kept.update(mr.side['s'])
    return kept""",
    "flag": """
is_loaded, kept = False, {"table": None}
def table():
    global is_loaded
    if not is_loaded: is_loaded, kept["table"] = True, dict(mr.side['s'])
    return kept["table"]""",
    "item": """
kept = {"table": None}
def table():
    kept["table"] = kept["table"] or dict(mr.side['s'])
    return kept["table"]""",
    "closure": """
def make(kept=None):
    def table():
        nonlocal kept
        kept = kept or dict(mr.side['s'])
        return kept
    return table
table = make()""",
    "object": """
class Tables:
    @functools.cached_property
    def own(self): return dict(mr.side['s'])
    def __call__(self): return self.own
table = Tables()""",
}
ADD = """
numbers = mr.Job(map=lambda path, line: [(line, int(line))])
def total(job, scale=1): return job.then(lambda key, n: [("all", n * scale)], reduce=sum)
def add(key, n): return [(key, n + table()["all"])]
"""
JOBS = {
    "job = numbers.repeat(lambda j: j.then(add, side={'s': total(j)}), times=2)": [13, 14],
    """one, other = total(numbers), total(numbers, 10)
job = numbers.then(add, side={'s': one}).then(add, side={'s': other})""": [34, 35],
}


@pytest.fixture
def both_ways(tmp_path, monkeypatch):
    """Gives a finished run, and a function for `job.test`."""

    def make(source):
        monkeypatch.setitem(sys.modules, "memos", module := ModuleType("memos"))
        module.__file__, module.mr = str(tmp_path / "memos.py"), mr
        exec(source := f"import functools\n{source}", vars(module))
        run = run_inline(source, ["1\n2"], {"path": f"{tmp_path}/out", "format": "pairs"})
        return run, lambda: module.job.test([("", "1"), ("", "2")])

    return make


@pytest.mark.parametrize("memo", MEMOS)
@pytest.mark.parametrize("job", JOBS, ids=["rounds", "steps"])
def test_what_was_built_from_another_side_input_is_forgotten(both_ways, memo, job):
    run, test = both_ways(MEMOS[memo] + ADD + job)
    right = list(zip("12", JOBS[job], strict=True))
    assert list(mr.read_pairs(run.result().output)) == test() == test() == right


def test_a_cache_that_a_step_without_side_inputs_filled_is_cleared(both_ways):
    run, test = both_ways(
        f"""
@functools.cache
def table(): return dict(mr.side.get("s", {{"all": 0}}))
{ADD}
side = total(numbers)
job = mr.Job(map=lambda path, line: add(line, int(line))).then(add, side={{"s": side}})
"""
    )
    assert list(mr.read_pairs(run.result().output)) == test() == [("1", 4), ("2", 5)]


VALUES = """
import dataclasses, numpy, pandas, random
class Lazy:
    def __init__(self): self.n = [1]
    @functools.cached_property
    def size(self): return len(self.n)
def values(path, line):
    frame = pandas.DataFrame({"a": [1]}).assign(b=2)
    objects = {"lazy": Lazy(), "frame": frame, "dice": random.Random(1)}
    return [(line, {"row": {"n": 1}, "array": numpy.ones(2), **objects})]
def use(path, line):
    value = mr.side["users"][line]
    %s
job = mr.Job(map=use, side={"users": mr.Job(map=values)})
"""


@pytest.mark.parametrize(
    "change",
    [
        "value['row'].update(n=2)",
        "value['array'][0] = 5",
        "value['lazy'].n.append(1)",
        "value['dice'].random()",
    ],
)
def test_changing_a_value_fails_the_job(both_ways, change):
    run, test = both_ways(VALUES % change)
    assert run.status.reason == "BadSideInput" and "'users'" in run.status.message
    with pytest.raises(JobError, match="key '1' in the side input 'users'"):
        test()


def test_using_a_value_is_no_change(both_ways):
    run, test = both_ways(
        VALUES % "return [(value['lazy'].size, int(value['frame'].values.sum()))]"
    )
    assert list(mr.read_pairs(run.result().output)) == test() == [(1, 3)] * 2
