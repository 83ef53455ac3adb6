"""Ctrl-C, SIGTERM and `--resume` on a local run, and the question before work is thrown away."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import podreduce as mr
from podreduce.client import running
from podreduce.client.local import runner, unfinished
from podreduce.client.local.runs import lock_run, runs_to
from podreduce.client.resuming import Resuming
from podreduce.errors import JobError
from podreduce.spec.job import parse_spec
from podreduce.storage import Router
from tests.support.inline import WORD_COUNT, job_spec
from tests.support.waiting import wait_for

JOB = """
import os, pathlib, sys, threading
import podreduce as mr

def pause(moment):
    here = pathlib.Path(mr.params["here"])
    if (here / f"pause-{moment}").exists():
        (here / f"pause-{moment}").unlink()
        (here / "paused").write_text(str(os.getppid()))
        threading.Event().wait()

def call(path, line):
    pause(line)
    with open(mr.params["here"] + "/calls", "a") as calls:
        print(line, file=calls)
    yield line, int(line)

job = mr.Job(map=call)
if __name__ != "__main__":
    pause("plan")
else:
    options = {"params": {"here": os.getcwd()}, "parallelism": 1}
    if sys.argv[1:] == ["preview"]:
        job.preview(["a", "b"], scratch="work", **options)
    else:
        job.run(["a", "b"], "out", resume=True, **options)
"""


@pytest.fixture(autouse=True)
def files(in_a_folder_with_input, monkeypatch):
    for name, text in {"job.py": JOB, "a": "1\n", "b": "2\n"}.items():
        Path(name).write_text(text)
    Path("tmp").mkdir()
    monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath("state"))


def command(flags="-o out --resume"):
    return (
        f"run job.py -i a -i b --parallelism 1 --max-attempts 1 --param here={Path.cwd()} {flags}"
    )


@contextmanager
def paused(arguments, moment="2"):
    Path(f"pause-{moment}").touch()
    with subprocess.Popen(
        [sys.executable, *arguments.split()],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": os.path.abspath("tmp")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(lambda: Path("paused").exists() and Path("paused").read_text(), "the pause")
            yield process
        finally:
            process.kill()


def stopped(process, number):
    process.send_signal(number)
    return process.communicate()[1]


def calls():
    return Path("calls").read_text().split()


def test_the_command_keeps_finished_tasks_and_has_one_master(podreduce):
    with paused(f"-m podreduce {command()}") as run:
        second = podreduce(command())
        assert second.status == 2 and "still under way" in second.err
        assert stopped(run, signal.SIGINT).endswith("To continue, run it again with --resume\n")
    assert run.returncode == 130 and not os.listdir("tmp")
    [uid] = os.listdir("_podreduce")
    records = [json.loads(file.read_text()) for file in Path().glob("_podreduce/*/history/*")]
    assert [record["ended"] for record in records] == [True] * 3  # the paused one was waited for
    assert "podreduce resume" in podreduce("status out").out

    assert "Keeps the finished tasks: 1 of map" in podreduce(command()).err
    assert podreduce("cat out").out == "1\t1\n2\t2\n" and calls() == ["1", "2"]
    assert json.loads(Path("out/_SUCCESS").read_text())["uid"] == uid
    assert "already exists" in podreduce(command()).err and not os.path.exists("_podreduce")


def test_sigterm_still_ends_a_program_but_its_run_is_kept():
    with paused("job.py") as program:
        assert "run it again with resume=True" in stopped(program, signal.SIGTERM)
    assert program.returncode == -signal.SIGTERM and not os.listdir("tmp")
    subprocess.run([sys.executable, "job.py"], check=True)
    assert calls() == ["1", "2"] and os.path.exists("out/_SUCCESS")


def test_a_second_ctrl_c_waits_for_no_attempt(podreduce):
    with paused(f"-m podreduce {command()}") as run:
        os.kill(supervisor := int(Path("paused").read_text()), signal.SIGSTOP)
        try:
            run.send_signal(signal.SIGINT)
            wait_for(lambda: "Interrupted" in podreduce("status out").out, "the record")
            assert run.poll() is None
            run.send_signal(signal.SIGINT)
            assert run.wait(60) == 130
        finally:
            os.kill(supervisor, signal.SIGCONT)
    assert podreduce(command()).status == 0 and calls() == ["1", "2"]


@pytest.mark.repeat_except(what="trial")
@pytest.mark.parametrize("what", ["plan", "trial", "preview"])
def test_a_run_with_nothing_worth_keeping_leaves_nothing(what):
    flags = "-o out" if what == "plan" else "--limit 5 --scratch work"
    arguments = "job.py preview" if what == "preview" else f"-m podreduce {command(flags)}"
    with paused(arguments, "plan" if what == "plan" else "2") as run:
        assert "To continue" not in stopped(run, signal.SIGTERM)
    left = {"out", "_podreduce", "work"} | (set() if what == "plan" else {"state"})
    assert not left & set(os.listdir()) and not os.listdir("tmp")


@pytest.fixture
def failed(podreduce):
    Path("b").write_text("x\n")
    assert podreduce(command("-o out")).status == 1
    return Path("_podreduce", *os.listdir("_podreduce"))


@pytest.mark.repeat
def test_an_interrupted_or_refused_check_leaves_the_run_as_it_was(podreduce, failed):
    with paused(f"-m podreduce {command()} --output-format jsonl", "plan") as run:
        assert "To continue" in stopped(run, signal.SIGINT)
    refused = podreduce(command("-o out --resume -i missing"))
    assert refused.status == 2 and "missing" in refused.err
    assert podreduce("resume out --skip-bad-records 1").status == 0
    assert podreduce("cat out").out == "1\t1\n" and calls().count("1") == 1


@pytest.mark.repeat
def test_options_are_those_of_the_latest_command(podreduce, failed):
    Path("job.py").write_text(
        JOB.replace("Job(map=call)", "Job(map=call, reduce=lambda *_: 1 / 0)")
    )
    Path("journal").touch()
    Path("journal").rename(journal := failed / "work/journal")
    said = podreduce(command("-o out --resume --skip-bad-records 1")).err
    assert "Starts again: the job's steps changed" in said and journal.exists()
    Path("job.py").write_text(JOB)
    assert "invalid literal" in podreduce(command()).err  # and no longer skipped


def test_a_run_that_another_process_has_taken_is_not_resumed(failed, monkeypatch):
    monkeypatch.setattr("podreduce.client.local.runs._LOOK_SECONDS", 0)
    [run] = runs_to(Router(), os.path.abspath("out"))
    hooks = dict.fromkeys(["on_status", "on_log", "on_verdict"], lambda *_: None)
    with pytest.raises(mr.JobFailed):
        runner.resume(run, parse_spec(run.spec), **hooks)
    with pytest.raises(JobError, match="still under way"):  # its record is stale by now
        runner.resume(run, parse_spec(run.spec), **hooks)
    with lock_run(run.scratch), pytest.raises(BlockingIOError):
        lock_run(run.scratch)


def stretch(scratch, is_finished, seconds):
    for file in scratch.glob("history/*"):
        record = json.loads(file.read_text())
        if record["assignment"]["kind"] == "map" and is_finished != bool(record["failure"]):
            file.write_text(json.dumps(record | {"started": record["updated"] - seconds}))


def test_a_terminal_asks_before_a_minute_of_work_is_lost(podreduce, failed, monkeypatch):
    def answering(text):
        keyboard, terminal = os.openpty()
        os.write(keyboard, text.encode())
        line = [sys.executable, "-m", "podreduce", *command("-o out").split()]
        status = subprocess.run(line, stdin=terminal, stderr=terminal).returncode
        shown = os.read(keyboard, 1 << 16).decode()
        os.close(keyboard), os.close(terminal)
        return status, shown

    spec = job_spec(WORD_COUNT, ["a"], os.path.abspath("out"))
    stretch(failed, True, 40)
    stretch(failed, False, 50)
    assert round(unfinished.seconds_at_stake(Router(), spec)) == 40
    Router().put(f"{failed.absolute()}/work/journals/a/b", b"")
    assert round(unfinished.seconds_at_stake(Router(), spec)) == 90

    running.LocalRun(spec, "job", Resuming(), "--resume")  # in a pipe, it asks nothing
    status, shown = answering("\n")
    assert status == 2 and "has saved 1m30s of work" in shown and failed.exists()
    assert answering("y\n")[0] == 1 and not failed.exists()
    monkeypatch.setattr(running, "_can_ask", lambda: True)
    assert podreduce(command("-o out")).status == 1  # that run has saved too little to ask


def test_keep_finished_needs_something_to_keep(podreduce):
    refused = podreduce(command("-o out --keep-finished"))
    assert refused.status == 2 and "needs --resume or --cache" in refused.err
    with pytest.raises(mr.JobFailed, match="needs --resume or --cache"):
        mr.Job().run("a", "out", keep_finished=True)


def test_keep_finished_reaches_the_plan_and_the_cache(podreduce):
    Path("b").write_text("x\n")
    podreduce(command("-o out --cache cache --keep-finished"))
    [stored] = Path().glob("_podreduce/*/work/plans/*/spec.json")
    assert json.loads(stored.read_text())["spec"]["cache"]["keepFinished"]
    Path("job.py").write_text(JOB.replace("int(line)", "'new'"))
    assert "Two versions" in podreduce(command("-o out --cache cache --resume --keep-finished")).err
    assert podreduce("cat out").out == "1\t1\nx\tnew\n"


@pytest.mark.repeat
def test_on_s3_a_killed_run_is_resumed_once_it_has_been_silent(podreduce, s3, monkeypatch):
    with paused(f"-m podreduce {command(f'-o {s3}/out')}") as run:
        wait_for(lambda: runs_to(Router(), f"{s3}/out"), "its record")
        run.kill()
    for module in (unfinished, runner):
        monkeypatch.setattr(module, "SILENCE_SECONDS", 2)
    resumed = podreduce(command(f"-o {s3}/out --resume"))
    assert resumed.status == 0 and calls() == ["1", "2"], resumed.err
