import subprocess
import sys
from pathlib import Path

from tests.cli.commands.test_cluster_jobs import pod
from tests.support.waiting import wait_for

COMMAND = [sys.executable, "-m", "podreduce"]
TALKER = """
import os, time
import podreduce as mr

def talk(path, line):
    {}
    return []

job = mr.Job(map=talk)
"""


def test_many_long_logs_keep_their_start_and_end_with_the_cut_marked(podreduce):
    Path("job.py").write_text(TALKER.format("print('first', 'x' * 144_000, 'last', sep=chr(10))"))
    Path("in.txt").write_text("a\n" * 40)
    assert podreduce("run job.py -i in.txt -o out --split-size 2").status == 0
    shown = podreduce("logs out").out
    assert [shown.count(text) for text in ("<==\nfirst\n", "bytes left out]", "\nlast\n")] == [
        40
    ] * 3


def test_following_a_local_run_prints_each_line_once_as_it_comes(tmp_path):
    waiting = f"""print('before', flush=True)
    while not os.path.exists({str(tmp_path / "go")!r}):
        time.sleep(0.01)
    print('after')"""
    Path("job.py").write_text(TALKER.format(waiting))
    Path("in.txt").write_text("a\n")
    with subprocess.Popen(
        [*COMMAND, "run", "job.py", "-i", "in.txt", "-o", "out"], stderr=subprocess.DEVNULL
    ):
        try:
            wait_for(lambda: list(Path().glob("_podreduce/*/run.json")), "the run")
            logs = subprocess.Popen(
                [*COMMAND, "logs", "out", "--follow"], stdout=subprocess.PIPE, text=True
            )
            assert logs.stdout.readline() == "map-0| before\n"
        finally:
            Path("go").touch()
    with logs:
        assert (logs.stdout.read(), logs.wait()) == ("map-0| after\n", 0)


def test_following_a_cluster_job_joins_half_lines_and_ends_with_the_cause(
    fake, podreduce, monkeypatch
):
    job = fake.add("a")
    fake.pods, fake.logs = [pod("p-3-1", "map-3", 1)], {"p-3-1": "one\ntw"}

    def go_on(seconds):
        fake.logs["p-3-1"] += "o\nthree"
        fake.fail(job, "killed for memory", "OutOfMemory")

    monkeypatch.setattr("podreduce.cli.following.time", type("Clock", (), {"sleep": go_on}))
    lines = ["one", "two", "three", "OutOfMemory: killed for memory"]
    assert podreduce("logs a -f").out.splitlines() == [f"map-3/1| {line}" for line in lines]
