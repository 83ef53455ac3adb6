"""What each mishap costs a job of 500 slow records, as the service that it calls counts them."""

import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from podreduce.workdir.journals import Segment
from tests.support.command import kill_tree
from tests.support.journals import journal_files
from tests.support.loopback import Answer, serving
from tests.support.waiting import wait_for

JOB = """
import os, urllib.request
import podreduce as mr

def ask(path, line):
    with urllib.request.urlopen(f"{mr.params['url']}/{line}") as answer:
        mr.count("answers")
        yield line, int(answer.read())

def cheap(line, answer):
    yield line, answer

job = mr.Job(map=ask).then(cheap)
"""


class Service:
    """It refuses the numbers in `bad`. Its 30 ms pay for a journal on a slow machine too."""

    def __init__(self):
        self.calls, self.bad, self.stop_at = 0, set(), None
        self.has_stopped, self.may_go_on = threading.Event(), threading.Event()

    def answer(self, request):
        self.calls += 1
        if self.calls == self.stop_at:
            self.has_stopped.set()
            self.may_go_on.wait(60)
        time.sleep(0.03)
        number = int(request.path[1:])
        return Answer(500) if number in self.bad else Answer(body=b"%d" % (2 * number))


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(JOB)
    Path("in").write_text("".join(f"{n}\n" for n in range(500)))
    with serving((service := Service()).answer) as url:
        service.run = f"run job.py -i in -o out --overwrite --parallelism 1 --param url={url}"
        yield service
        service.may_go_on.set()


def right(numbers=range(500)):
    return "".join(f"{n}\t{2 * n}\n" for n in numbers)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_run_that_is_stopped_at_80_percent(podreduce, service, number):
    service.stop_at = 400
    with subprocess.Popen([sys.executable, "-m", "podreduce", *service.run.split()]) as run:
        assert service.has_stopped.wait(60)
        if number == signal.SIGKILL:  # no process may store anything more
            wait_for(lambda: stored_calls() >= 395, "the journal to be stored")
            kill_tree(run.pid)
        else:
            run.send_signal(number)
    ran = podreduce(f"{service.run} --resume")
    assert podreduce("cat out").out == right() and service.calls <= 505
    assert "map.replayed_records" in ran.err


def stored_calls():
    files = (path for path in journal_files(".") if not path.name.startswith("."))
    segments = filter(None, (Segment.decoded(path.read_bytes()) for path in files))
    return sum(len(segment.entries) for segment in segments)


def test_a_record_that_raises_at_90_percent_and_is_then_skipped(podreduce, service):
    service.bad = {450}
    assert podreduce(f"{service.run} --max-attempts 2").status == 1
    assert podreduce("resume out --skip-bad-records 1").status == 0
    assert podreduce("cat out").out == right(n for n in range(500) if n != 450)
    assert service.calls == 499 + 2 + 2


def test_a_record_that_raises_and_is_then_fixed(podreduce, service):
    service.bad = {450}
    podreduce(f"{service.run} --max-attempts 1")
    Path("job.py").write_text(JOB.replace("/{line}", "/{line if line != '450' else 0}"))
    ran = podreduce("resume out --code job.py --keep-finished")
    assert podreduce("cat out").out == right().replace("450\t900", "450\t0")
    assert service.calls == 501 and "Two versions" in ran.err


def test_a_cheap_later_step_that_raises_and_is_then_fixed(podreduce, service):
    Path("job.py").write_text(JOB.replace("yield line, answer\n", "yield line, answer // 0\n"))
    assert podreduce(f"{service.run} --max-attempts 2").status == 1
    Path("job.py").write_text(JOB)
    podreduce(f"{service.run} --resume")
    assert podreduce("cat out").out == right() and service.calls == 500
    assert not journal_files(".")


def test_with_a_cache_skipped_and_added_records_cost_only_themselves(podreduce, service):
    service.bad, run = set(range(5, 500, 50)), f"{service.run} --cache cache --skip-bad-records 10"
    podreduce(run)
    service.bad, service.calls = set(), 0
    podreduce(run)
    assert podreduce("cat out").out == right() and service.calls == 10
    Path("in").write_text("".join(f"{n}\n" for n in range(-10, 520)))
    podreduce(run)
    assert podreduce("cat out").out == right(range(-10, 520)) and service.calls == 10 + 30
