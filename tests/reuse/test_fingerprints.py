"""Which edits make a map's results stale."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.inline import run_inline

BASE = """
import functools
LIMIT = 3
def helper(line): return line
def words(path, line): yield helper(line), LIMIT
def fold(values): return sum(values)
def total(key, values): yield key, fold(values)
job = mr.Job(map=words, reduce=total)
if __name__ == "__main__":
    job.run("monday", "out")
"""
REDUCER = ("sum(values)", "max(values)")

# Each is an edit to the base, which may first be changed itself.
KEPT = {
    "the reducer": [("yield key,", "yield key * 2,")],
    "its helper": [REDUCER],
    "its name": [("total", "add")],
    "comments and layout": [("LIMIT = 3", "\n\nLIMIT = (3)  # three")],
    "a standard import for it": [
        (
            "def fold(values): return sum",
            "import statistics\ndef fold(values): return statistics.mean",
        )
    ],
    "a lambda": [("reduce=total", "reduce=lambda k, v: [(k, 1)]"), ("(k, 1)", "(k, 2)")],
    "the main guard": [("monday", "tuesday")],
    "a later step": [
        ("reduce=total)", "reduce=sum).then(map=total)"),
        ("fold(values)\n", "values\n"),
        ("key, values\n", "key, -values\n"),
    ],
    "beside a string of its name": [("helper(line), ", "'total', "), REDUCER],
    "beside a method called eval": [("return line", "return line or line.eval()"), REDUCER],
}
STALE = {
    "a helper": [("return line", "return line * 2")],
    "a constant": [("LIMIT = 3", "LIMIT = 4")],
    "a built-in reducer, which combines": [
        ("reduce=total", "reduce=sum"),
        ("reduce=sum", "reduce=max"),
    ],
    "a reducer that combines": [("reduce=total", "combine=total, reduce=total"), REDUCER],
    "a helper of both": [("helper(line), LIMIT", "line, fold([1, 2])"), REDUCER],
    "what runs at import": [("job = ", "LIMIT = fold([1, 2])\njob = "), REDUCER],
    "a default": [("def total(key, values)", "def total(key, values, _=fold([1]))"), REDUCER],
    "a look-up by name": [("), LIMIT", "), globals()['fo' + 'ld']([1, 2])"), REDUCER],
    "a decorated function": [("def fold", "@functools.cache\ndef fold"), REDUCER],
    "a wrapped map": [("map=words", "map=mr.concurrent(words, 2)"), ("), LIMIT", "), 0")],
    "a partial map": [("map=words", "map=functools.partial(words)"), ("), LIMIT", "), 0")],
    "a method": [
        (
            "job = mr.Job(map=words",
            "class M:\n def f(self, *_): yield 1, fold([1, 2])\njob = mr.Job(map=M().f",
        ),
        REDUCER,
    ],
    "the partitioning": [
        ("reduce=total", "reduce=total, partition_by=helper"),
        ("partition_by=helper", "partition_by=len"),
    ],
}


@pytest.fixture
def reused(tmp_path):
    (tmp_path / "in").write_text("a\na\n")

    def run(source, **fields):
        output, cache = (
            {"path": f"{tmp_path}/out", "overwrite": True},
            {"path": f"{tmp_path}/cache"},
        )
        job = run_inline(source, [{"path": f"{tmp_path}/in"}], output, cache=cache, **fields)
        run.account = job.result().notes[0]
        return "map-0" not in job.ran

    return run


@pytest.mark.parametrize("edit", KEPT | STALE)
def test_edits(reused, edit):
    *first, last = (KEPT | STALE)[edit]
    source = BASE
    for old, new in first:
        assert old in source
        source = source.replace(old, new)
    assert not reused(source) and last[0] in source
    assert reused(source.replace(*last)) == (edit in KEPT), reused.account


def test_a_variable_counts_if_the_code_or_the_pod_names_it(reused, monkeypatch):
    source = "import os\n" + BASE.replace("= 3", "= len(os.environ['WIDTH'])")
    pod = {"env": [{"name": "SECRET", "valueFrom": {"secretKeyRef": {}}}]}
    for name in ("WIDTH", "SECRET", "OTHER"):
        monkeypatch.setenv(name, "1")
    reused(source, pod=pod)
    for name in ("WIDTH", "SECRET", "OTHER"):
        monkeypatch.setenv(name, "22")
        assert reused(source, pod=pod) == (name == "OTHER")
        assert name == "OTHER" or reused.account.endswith(f"the variable {name} changed")


def test_an_installed_package_counts_by_its_files(reused, tmp_path, monkeypatch):
    (record := tmp_path / "site/x-1.dist-info/RECORD").parent.mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    for content in ("x.py,sha256=1", "x.py,sha256=2"):
        record.write_text(content)
        assert not reused(BASE)
    assert reused.account.endswith("the installed packages changed")


PROGRAM = """
import sys
import podreduce as mr
from outside import scale

def main():
    factor = int(sys.argv[1])
    def numbers(path, line):
        yield "n", scale(int(line)) * factor
    job = mr.Job(map=numbers, reduce=lambda key, values: [(key, {fold}(values))])
    result = job.run("in", "out", overwrite=True, cache="cache")
    print(result.counters.get("map.reused_tasks", 0), open(result.parts[0]).read().split()[1])

if __name__ == "__main__":
    main()
"""


def test_values_that_travel_from_a_program_count(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").write_text("1\n2\n")
    Path("lib").mkdir()

    def run(factor, fold="sum", scale=1):
        Path("job.py").write_text(PROGRAM.format(fold=fold))
        Path("lib/outside.py").write_text(f"def scale(n): return n * {scale}")
        environment = os.environ | {"PYTHONPATH": f"{tmp_path}/lib"}
        return subprocess.check_output(
            [sys.executable, "job.py", factor], text=True, env=environment
        )

    assert [run("1"), run("1"), run("2"), run("2", "max")] == ["0 3\n", "1 3\n", "0 6\n", "1 4\n"]
    assert run("2", scale=10) == "0 60\n"


def test_a_streaming_reducers_file_is_not_the_mappers(podreduce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").write_text("a\nb\n")

    def run(mapper, reducer):
        Path("first.sh").write_text(mapper)
        Path("second.sh").write_text(reducer)
        words = "run -i in -o out --overwrite --cache cache --file first.sh --file second.sh"
        ran = podreduce(words, "--mapper", "sh first.sh", "--reducer", "sh second.sh")
        return "Reused 1 of 1" in ran.err, podreduce("cat out").out.split()

    run("cat", "cat")
    assert run("cat", "head -1") == (True, ["a"])
    assert run("tail -1", "head -1") == (False, ["b"])
