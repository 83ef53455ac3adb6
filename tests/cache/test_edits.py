"""Which edits make a map run again, and what the job then says."""

import os
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

from tests.support.inline import run_inline

BASE = """
import functools, os
LIMIT = 3
CUT = 0
def helper(line): return line
def words(path, line): yield helper(line), LIMIT
def fold(values): return sum(values) + CUT
def total(key, values): yield key, fold(values)
job = mr.Job(map=words, reduce=total)
if __name__ == "__main__":
    job.run("monday", "out")
"""
REDUCER = ("sum(values)", "max(values)")
CLASS = """
import dataclasses
@dataclasses.dataclass
class M:
    n: int
    def f(self, *_): yield 1, self.n
"""

# Each is an edit to the base, which may first be changed itself.
KEPT = {
    "the reducer": [("yield key,", "yield key * 2,")],
    "its helper": [REDUCER],
    "its name": [("total", "add")],
    "its constant": [("CUT = 0", "CUT = 1")],
    "its param, read at import": [("CUT = 0", "CUT = len(mr.params.get('a', ''))"), ("'a'", "'b'")],
    "its decorated helper": [("def fold", "@functools.cache\ndef fold"), REDUCER],
    "its default": [("def total(key, values)", "def total(key, values, _=fold([1]))"), REDUCER],
    "comments and layout": [("LIMIT = 3", "\n\nLIMIT = (3)  # three")],
    "a docstring": [("def helper(line): return", "def helper(line):\n 'Says it.'\n return")],
    "a standard import": [("import functools", "import statistics, functools")],
    "a lambda": [("reduce=total", "reduce=lambda k, v: [(k, 1)]"), ("(k, 1)", "(k, 2)")],
    "the main guard": [("monday", "tuesday")],
    "a step added": [("reduce=total)", "reduce=total).then(reduce=max)")],
    "a step made in a loop": [
        ("if __name__", "for _ in (1, 2):\n job = job.then(reduce=total)\nif __name__"),
        REDUCER,
    ],
    "beside a dataclass": [("job = mr.Job(map=words", f"{CLASS}job = mr.Job(map=M(1).f"), REDUCER],
    "a printed constant": [("job = ", "print(CUT)\njob = "), ("CUT = 0", "CUT = 1")],
    "beside a method called eval": [("return line", "return line or line.eval()"), REDUCER],
}
STALE = {
    "helper": [("return line", "return line * 2")],
    "LIMIT": [("LIMIT = 3", "LIMIT = 4")],
    "the combine": [("reduce=total", "reduce=sum"), ("reduce=sum", "reduce=max")],
    "the combine ": [("reduce=total", "reduce=mr.agg.sum(lambda n: n)"), ("n: n", "n: -n")],
    "fold": [("reduce=total", "combine=total, reduce=total"), REDUCER],
    "LIMIT ": [("job = ", "LIMIT = fold([1, 2])\njob = "), REDUCER],
    "the job's file": [("), LIMIT", "), globals()['fo' + 'ld']([1, 2])"), REDUCER],
    "words": [("map=words", "map=mr.concurrent(words, 2)"), ("), LIMIT", "), 0")],
    "the map": [("map=words", "map=functools.partial(words)"), ("), LIMIT", "), 0")],
    "f": [("job = mr.Job(map=words", f"{CLASS}job = mr.Job(map=M(1).f"), ("M(1)", "M(2)")],
    "words ": [("): yield helper(line)", "):\n 'a'\n yield words.__doc__"), ("'a'", "'b'")],
    "CUT": [("job = ", "import random\nrandom.seed(CUT)\njob = "), ("CUT = 0", "CUT = 1")],
    "CUT ": [
        (
            "job = ",
            "import csv\ndef setup(): return csv.field_size_limit()+CUT\nX = setup()\njob = ",
        ),
        ("CUT = 0", "CUT = 1"),
    ],
    "CUT  ": [("helper(line):", "helper(line: 'Literal[CUT]'):"), ("CUT = 0", "CUT = 1")],
    "CUT   ": [
        ("job = mr.Job(map=words", f"{CLASS}job = mr.Job(map=M(1).f"),
        ("n: int", "n: 'Literal[CUT]'"),
        ("CUT = 0", "CUT = 1"),
    ],
    "LIMIT  ": [("), LIMIT", "), len(LIMIT)"), ("= 3", "= A = []"), ("= A =", "=")],
    "helper ": [
        ("def helper(line): return line", "import msgspec\ndef helper(_):\n 'a'\n msgspec"),
        ("'a'", "'b'"),
    ],
    "the job's file ": [
        ("return line", "return __import__('inspect').getsource(fold)[:3]"),
        ("+ CUT", "+ CUT  # a remark"),
    ],
    "helper, len": [
        ("reduce=total", "reduce=total, partition_by=helper"),
        ("partition_by=helper", "partition_by=len"),
    ],
}


@pytest.fixture
def reused(tmp_path, monkeypatch):
    (tmp_path / "in").write_text("a\na\n")
    (tmp_path / "lib").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "lib")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(source, **fields):
        output = {"path": f"{tmp_path}/out", "overwrite": True}
        fields["cache"] = {"path": f"{tmp_path}/cache"}
        job = run_inline(source, [{"path": f"{tmp_path}/in"}], output, **fields)
        run.account, run.lines = job.result().notes[0], job.lines()[:1]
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
    assert edit in KEPT or edit.strip().split(", ")[-1] in reused.account.partition("to map: ")[2]


def job_that_gives(expression, top=""):
    body = textwrap.indent(f"yield 'k', str({expression})", "    ")
    return f"import importlib, os, subprocess, sys\n{top}\ndef m(*_):\n{body}\njob = mr.Job(map=m)"


READS = {
    "the file": "open('{lib}/data').read()",
    "the file ": "__import__('pathlib').Path('{lib}/data').read_text()",
    "the folder": "sorted(os.listdir('{lib}/folder'))",
    "the file  ": "importlib.import_module('lazy').VALUE",
    "the file   ": "(sys.path.append('{lib}/z.zip'), importlib.import_module('zipped').VALUE)",
    "the file    ": "subprocess.check_output('cat {lib}/data', shell=True)",
    "the file     ": "subprocess.check_output('cat {lib}/da*', shell=True)",
    "the file      ": "subprocess.check_output('cd $PYTHONPATH && cat data', shell=True)",
    "the folder ": "subprocess.check_output(['grep', '-r', '.', '{lib}/folder'])",
    "the file       ": "os.path.exists('{lib}/folder/new') and 'new'",
    "the file        ": "os.path.getsize('{lib}/sized') > 0 and 'new'",
    "the file side  ": "os.path.getsize('side') and 'new'",
    "lib/tool": "subprocess.check_output(['tool'])",
    "lib/lazy.py": "subprocess.check_output([sys.executable, '-S', '-m', 'lazy'])",
    "the file side": "subprocess.check_output('cat s*e', shell=True)",
    "the file side ": "__import__('pyarrow').OSFile('side').read()",
    "the variable APP_X": "os.getenv('APP_' + 'X')",
    "the variable APP_X ": "[v for n, v in os.environ.items() if n.startswith('APP_')]",
    "the param p": "mr.params['p']",
    "the param p ": "'{{p}}'.format(**mr.params)",
    "the param p  ": "__import__('json').dumps(mr.params)",
    "the variable APP_X  ": (
        "__import__('multiprocessing').get_context('fork').Pool(1).apply(os.getenv, ['APP_X'])"
    ),
}


@pytest.mark.parametrize("cause", READS)
def test_what_a_task_reads_counts_by_its_name(reused, tmp_path, monkeypatch, cause):
    lib = tmp_path / "lib"
    (lib / "folder").mkdir()
    monkeypatch.setenv("PATH", f"{lib}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(lib))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def write(value):
        for name in ("data", "side", f"folder/{value}"):
            (lib / name).write_text(value)
        (lib / "sized").write_text(value.removeprefix("old"))
        (lib / "lazy.py").write_text(f"print(VALUE := '{value}')")
        (lib / "tool").write_text(f"#!/bin/sh\necho {value}")
        (lib / "tool").chmod(0o755)
        with zipfile.ZipFile(lib / "z.zip", "w") as archive:
            archive.writestr(zipfile.ZipInfo("zipped.py"), f"VALUE = '{value}'")

    def run(value):
        if not (lib / "folder" / value).exists():
            write(value)
        sys.path_importer_cache.clear()
        if "APP_X" in cause:
            monkeypatch.setenv("APP_X", value)
        source = job_that_gives(READS[cause].format(lib=lib))
        params = {"p": value} if "param" in cause else {}
        return reused(source, params=params, code={"files": [f"{lib}/side"]})

    assert [run("old"), run("old"), run("new")] == [False, True, False], reused.account
    assert "new" in reused.lines[0] and cause.strip() in reused.account


def test_what_a_task_does_not_read_does_not_count(reused, tmp_path, monkeypatch):
    source = job_that_gives("mr.params['a']", "import tempfile\nB = mr.params['b']")
    for value in ("old", "new"):
        (tmp_path / "side").write_text(value)
        monkeypatch.setenv("OTHER", value)
        found = reused(source, params={"a": "", "b": value}, code={"files": [f"{tmp_path}/side"]})
    assert found


def test_a_module_that_a_late_one_imports_counts_though_it_was_loaded(reused, tmp_path):
    (tmp_path / "lib/late.py").write_text("from early import N")
    for value in "12":
        (tmp_path / "lib/early.py").write_text(f"N = {value}")
        assert not reused(job_that_gives("importlib.import_module('late').N", "import early"))


def test_a_file_that_a_spawned_worker_reads_counts(podreduce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call = f"multiprocessing.get_context('spawn').Pool(1).apply(Path('{tmp_path}/data').read_text)"
    top = "import multiprocessing, podreduce as mr\nfrom pathlib import Path"
    Path("job.py").write_text(job_that_gives(call, top))
    Path("in").write_text("a")
    found = []
    for value in ("old", "old", "new"):
        Path("data").write_text(value)
        found.append(
            "Reused 1" in podreduce("run job.py -i in -o out --overwrite --cache kept").err
        )
    assert found == [False, True, False] and podreduce("cat out").out == "k\tnew\n"


def test_a_module_that_appears_counts(reused, tmp_path):
    source = job_that_gives("bool(importlib.util.find_spec('maybe'))", "import importlib.util")
    reused(source)
    (tmp_path / "lib/maybe.py").touch()
    sys.path_importer_cache.clear()
    assert not reused(source) and reused.lines == ["k\tTrue"]


def test_a_library_that_changes_during_the_job_is_not_filed_under_its_old_state(reused, tmp_path):
    (library := tmp_path / "lib/moving.py").write_text("N = 1")
    edit = f"open('{library}', 'w').write('N = 2')"
    reused(
        job_that_gives("moving.N", f"import moving\nif 'EDIT' in mr.params: _ = {edit}"),
        params={"EDIT": ""},
    )
    assert reused.lines == ["k\t2"]
    library.write_text("N = 1")
    source = job_that_gives("moving.N", f"import moving\nif 'EDIT' in mr.params: _ = {edit}")
    assert not reused(source) and reused.lines == ["k\t1"]


def test_a_variable_of_the_pod_counts_even_if_python_does_not_read_it(reused, monkeypatch):
    pod = {"env": [{"name": "SECRET", "valueFrom": {"secretKeyRef": {}}}]}
    for value in ("1", "2"):
        monkeypatch.setenv("SECRET", value)
        assert not reused(BASE, pod=pod)
    assert reused.account.endswith("the variable SECRET changed")


def test_an_installed_package_counts_by_its_files(reused, tmp_path):
    (record := tmp_path / "lib/x-1.dist-info/RECORD").parent.mkdir(parents=True)
    for content in ("x.py,sha256=1", "x.py,sha256=2"):
        record.write_text(content)
        assert not reused(BASE)
    assert reused.account.endswith("the package x changed")


def test_reuse_of_tasks_that_used_the_network_says_so(reused):
    top = "import socket\nserver = lambda: socket.create_server(('127.0.0.1', 0))"
    source = job_that_gives(
        "bool(socket.create_connection((s := server()).getsockname()).close())", top
    )
    assert [reused(source), reused(source)] == [False, True]
    assert reused.account == "Reused 1 of 1 map tasks from the cache, which had used the network"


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
