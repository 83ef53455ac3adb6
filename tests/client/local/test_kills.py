"""A local run that is killed or told to stop, at awkward moments."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from podreduce.client.local.runs import lock_run
from podreduce.io.outputs.lease import Lease
from podreduce.storage import Router
from tests.support.waiting import wait_for

PAUSING = """
import os, pathlib, threading
import podreduce as mr

def pause(moment):
    if mr.params.get("pause") == moment and not os.path.exists(mr.params["note"]):
        pathlib.Path(mr.params["note"]).touch()
        threading.Event().wait()

pause("plan")
job = mr.Job(map=lambda path, line: pause("map") or [(line, None)])
"""
KILLED_IN_A_PUT = """
import os, sys
from podreduce.storage import Router
os.replace = lambda *_: os._exit(9)
Router().put(sys.argv[1], b"")
"""


def start(*flags):
    Path("job.py").write_text(PAUSING)
    Path("tmp").mkdir()
    command = [sys.executable, "-m", "podreduce", "run", "job.py", "-i", "in.txt", "-o", "out"]
    variables = os.environ | {"TMPDIR": os.path.abspath("tmp")}
    return subprocess.Popen([*command, *flags], stderr=subprocess.DEVNULL, env=variables)


@pytest.mark.parametrize("moment", ["plan", "map"])
def test_a_run_that_is_killed_at_once_can_be_resumed(podreduce, moment):
    with start("--param", f"pause={moment}", "--param", f"note={os.getcwd()}/note") as run:
        wait_for(Path("note").exists, "the run to pause")
        run.kill()
    wait_for(lambda: not os.listdir("tmp"), "its temporary files to go")
    assert podreduce("resume ./out").status == 0
    assert podreduce("cat out").out == "1\ntwo\n3\n"


@pytest.mark.parametrize("flags", [[], ["--named-output", "side", "a-side"]])
def test_sigterm_ends_a_run_that_waits_for_a_lease(podreduce, flags):
    with Lease(Router(), os.path.abspath("out"), "rival", "rival"), start(*flags) as run:
        wait_for(lambda: list(Path().glob("_podreduce/*/work/commit.json")), "the commit")
        run.send_signal(signal.SIGTERM)
        try:
            assert run.wait(120) == 130
        finally:
            run.kill()
        assert list(Path().glob("*/_claim-*")) == [Path("out/_claim-rival")]
    assert podreduce("resume ./out").status == 0 and not os.path.exists("_podreduce")


def test_the_next_run_removes_what_killed_processes_were_writing(podreduce):
    Path("job.py").write_text(PAUSING)
    lock_run(os.path.abspath("_podreduce/unrecorded")).close()
    for path in ("out/_SUCCESS", "side/_claim-x", "_podreduce/unrecorded/run.json"):
        subprocess.run([sys.executable, "-c", KILLED_IN_A_PUT, os.path.abspath(path)])
    others = Router().begin_upload(os.path.abspath("out/part-00009"), "another run's").finish()
    assert len(list(Path().rglob(".podreduce-pending-*"))) == 4
    assert podreduce("run job.py -i in.txt -o out --named-output side side").status == 0
    assert list(Path.cwd().rglob(".podreduce-pending-*")) == [Path(others.upload_id)]
    assert not os.path.exists("_podreduce")
