"""The library in a real Jupyter kernel, and on a real terminal."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from jupyter_client.manager import run_kernel

from podreduce.common.messages import without_colours


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """Gives the folder, and a function that runs a cell and returns its outputs by their kind."""
    folder = tmp_path_factory.mktemp("notebook")
    (folder / "in").write_text("1\n22\n")
    with run_kernel(cwd=folder, env=os.environ | {"IPYTHONDIR": str(folder / ".i")}) as kernel:

        def run(cell):
            outputs = {}

            def hear(message):
                outputs.setdefault(message["msg_type"], []).append(message["content"])

            kernel.execute_interactive(cell, output_hook=hear, timeout=120)
            return outputs

        run("import podreduce as mr")
        yield folder, run


def shown(outputs, kind="text/plain"):
    assert "error" not in outputs, outputs["error"][0]["evalue"]
    return outputs["execute_result"][0]["data"][kind]


def test_a_job_its_progress_and_its_result_are_shown_and_text_stays_text(notebook):
    _, run = notebook
    run("def sizes(path, line):\n    mr.count('<b>')\n    yield 'n', len(line)")
    job = run("job = mr.Job(map=sizes, reduce=sum).then(name='top')\njob")
    assert shown(job) == "<mr.Job step1(map=sizes, reduce=sum) top()>"
    assert "reads step1; writes the output" in shown(job, "text/html")
    ran = run("job.run('in', 'shown', name='<i>')")
    ending = ran["update_display_data"][-1]["data"]["text/html"]
    assert "&lt;i&gt;: Succeeded" in ending and "<progress" in ending
    assert len(ran["display_data"]) == 1 and "stream" not in ran
    assert "1 part in" in shown(ran, "text/html") and "&lt;b&gt;" in shown(ran, "text/html")


def test_classes_of_cells_and_functions_travel_from_map_to_reduce(notebook):
    _, run = notebook
    run(
        """
import dataclasses, enum
Kind = enum.Enum("Kind", "ODD EVEN")

def stage(job, factor):
    @dataclasses.dataclass(frozen=True, slots=True)
    class Size:
        n: int
        kind: Kind
        def scaled(self):
            return self.n * factor
    def total(key, sizes):
        yield key, sum(s.scaled() for s in sizes if isinstance(s, Size) and s.kind is Kind.ODD)
    return job.then(lambda key, n: [("n", Size(int(n), Kind.ODD))], reduce=total)

def boxed(key, n):
    class Box:
        content = n
    yield key, Box()

job = stage(stage(mr.Job(), 2), 10).then(boxed, reduce=lambda k, vs: [(k, next(vs).content)])
"""
    )
    assert shown(run("job.test([('', '1'), ('', '22')])")) == "[('n', 460)]"
    assert shown(run("job.preview('in', skip_bad_records=1)")) == "[('n', 460)]"


def test_tracebacks_and_pdb_show_the_cell_and_none_of_our_frames(notebook):
    folder, run = notebook
    run("password = 'S3CR3T'\ndef broken(path, line):\n    yield line, 1 / (int(line) - 22)")
    for call in ("test([('', '22')])", "run('in', 'failed', max_attempts=1)"):
        trace = without_colours("\n".join(run(f"mr.Job(broken).{call}")["error"][0]["traceback"]))
        assert "1 / (int(line) - 22)" in trace and "podreduce/" not in trace
    assert "podreduce debug ./failed" in trace
    command = [sys.executable, "-m", "podreduce", "debug", "failed"]
    pdb = subprocess.run(
        command, cwd=folder, input="list\nwhere\nq\n", capture_output=True, text=True
    )
    assert "def broken(path, line):" in pdb.stdout
    assert "podreduce/" not in pdb.stdout and "S3CR3T" not in pdb.stdout


def test_a_terminal_gets_bars_and_a_pipe_nothing(tmp_path):
    Path(tmp_path, "in").write_text("a")
    program = "import podreduce as mr; mr.Job(reduce=max).run('in', 'out', overwrite=True)"
    command, seen = [sys.executable, "-c", program], b""
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, cwd=tmp_path, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while data := terminal.read(4096):
                seen += data
    assert b"Reducing" in seen
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr == b""


ANNOTATED = {
    (3, 11): "from typing import NewType\nHint = NewType('Hint', str)",
    (3, 12): "type Pair[T] = tuple[T, T]\ntype Hint = str | list[Hint] | Pair[int]",
    (3, 14): """
import dataclasses
@dataclasses.dataclass
class Hint:
    parent: Hint | None = None
    def child(self) -> OnlyForTypeCheckers: ...
""",
}


@pytest.mark.parametrize("version", ANNOTATED, ids=str)
def test_annotations_of_cells_travel(notebook, version):
    if sys.version_info < version:
        pytest.skip("this Python is too old for that syntax")
    _, run = notebook
    run(ANNOTATED[version].replace("", ""))
    run("def hinted(path, line: Hint):\n    yield Hint.__name__, 1")
    ran = run(f"list(mr.Job(map=hinted, reduce=sum).run('in', 'hints{version[1]}').pairs())")
    assert shown(ran) == "[('Hint', '2')]"


@pytest.mark.parametrize("use", ["Guarded().one()", "GUARDED.one()"])
def test_a_refusal_names_the_global_that_a_method_uses(notebook, use):
    _, run = notebook
    run("import threading\nLOCK = threading.Lock()")
    run("class Guarded:\n    def one(self):\n        with LOCK:\n            return 1")
    run("GUARDED = Guarded()")
    [error] = run(f"mr.Job(map=lambda path, line: [(line, {use})]).run('in', 'locked')")["error"]
    assert "the global `LOCK`" in error["evalue"]
