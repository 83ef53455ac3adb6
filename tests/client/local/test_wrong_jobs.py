"""Each file in `wrong_jobs/` begins with the reason and the message it must get; … is any text."""

import os
import re
from pathlib import Path

import pytest

from podreduce import JobFailed
from podreduce.client.local import runner
from podreduce.client.local.history import find_run
from podreduce.client.views.local import view_of_run
from podreduce.job.packaging.bundle import bundle_named
from podreduce.spec.job import parse_spec
from podreduce.storage import Router
from tests.support.inline import job_spec

FOLDER = Path(__file__).with_name("wrong_jobs")


def run_file(path, **fields):
    Path("job.zip").write_bytes(bundle_named(str(path)))
    where = {"inputs": [{"path": "in.txt"}], "output": {"path": "out"}}
    return runner.run(parse_spec({"code": {"bundle": "job.zip"}, **where, **fields}), "wrong")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("[a-z]*.*")), ids=lambda path: path.stem)
def test_a_wrong_job_gets_its_message(path):
    reason, message = path.read_text().splitlines()[0].removeprefix("# ").split(": ", 1)
    with pytest.raises(JobFailed) as failure:
        run_file(path, maxAttempts=2)
    assert failure.value.reason == reason
    assert re.search(".*".join(map(re.escape, message.split("…"))), failure.value.message)
    assert "Traceback" not in failure.value.message
    assert not os.path.exists("out")
    assert os.path.exists("_podreduce") == (reason != "CodeError")


def test_a_record_that_segfaults_is_skipped():
    result = run_file(FOLDER / "segfaults.py", skipBadRecords=1, maxAttempts=1)
    assert Path(result.parts[0]).read_text() == "1\t1\n3\t1\n"
    assert result.skipped == ["in.txt, line 2: 'two': it kept killing the process"]


def test_a_failed_attempts_log_has_its_output_and_only_the_users_frames():
    with pytest.raises(JobFailed):
        run_file(FOLDER / "raises.py", maxAttempts=1)
    run = find_run(Router(), os.path.abspath("out"))
    (failed,) = [attempt for attempt in view_of_run(Router(), run).attempts if attempt.failure]
    assert re.findall('File "(.*)"', run.log_of(Router(), failed.uid)) == ["raises.py"]


def test_a_stall_shows_where_it_is_stuck():
    source = """
    import threading
    def wait(path, line):
        threading.Event().wait()
    job = mr.Job(map=wait)
    """
    with pytest.raises(JobFailed, match=r"job.py:5 in wait\) at in.txt, line 1") as failure:
        runner.run(
            job_spec(source, [{"path": "in.txt"}], "out", stallSeconds=3, maxAttempts=1), "j"
        )
    assert failure.value.reason == "Stalled"


def test_a_record_on_which_a_map_stalls_is_skipped():
    source = """
    import threading
    def wait(path, line):
        if line == "two":
            threading.Event().wait()
        yield line, None
    job = mr.Job(map=wait)
    """
    spec = job_spec(source, [{"path": "in.txt"}], "out", stallSeconds=1, skipBadRecords=1)
    result = runner.run(spec, "stalls")
    assert Path(result.parts[0]).read_text() == "1\n3\n"
    assert result.skipped == ["in.txt, line 2: 'two': it kept making no progress for stallSeconds"]


@pytest.mark.parametrize("call", ["ctypes.CDLL(None).exit(1)", "os._exit(0)", "sys.exit(1)"])
@pytest.mark.parametrize("kind", ["one", "mr.concurrent(one, 2)"])
def test_a_record_on_which_a_library_exits_is_skipped(call, kind):
    source = f"""
    import ctypes, os, sys
    def one(path, line):
        if line == "two":
            {call}
        yield line, None
    job = mr.Job(map={kind})
    """
    spec = job_spec(source, [{"path": "in.txt"}], "out", skipBadRecords=1, maxAttempts=1)
    result = runner.run(spec, "exits")
    assert Path(result.parts[0]).read_text() == "1\n3\n"
    assert [skip.startswith("in.txt, line 2") for skip in result.skipped] == [True]


@pytest.mark.parametrize("fault", ["int(line)", "os.abort()"])
@pytest.mark.parametrize("kind", ["one", "mr.batched(lambda paths, lines: one(0, *lines), 1)"])
def test_a_failure_in_a_later_piece_has_the_files_line_number(fault, kind):
    Path("in.txt").write_text("1\r\n" * 39 + "x\r\n")
    source = f"""
    import os
    def one(path, line):
        if line == "x":
            {fault}
    job = mr.Job(map={kind})
    """
    with pytest.raises(JobFailed, match=r"^map-1 .* at in.txt, line 40(:|$)"):
        runner.run(job_spec(source, [{"path": "in.txt"}], "out", splitSize=60, maxAttempts=1), "j")
