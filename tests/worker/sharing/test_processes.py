"""A local run of slow records, whose backups are real processes."""

from collections import Counter
from pathlib import Path

import pytest

# The task's own attempt is very slow until it has help, however long this machine takes to give it.
JOB = """
import functools, os, signal, time
import podreduce as mr

def log(text):
    with open(mr.params["log"], "a") as file:
        file.write(f"{os.getpid()} {text}\\n")

@functools.cache
def model():
    log("load")

def is_helped():
    return " 499\\n" in open(mr.params["log"]).read()

def ask(path, line):
    model()
    is_first_of_a_backup = line == "499" and not is_helped()
    log(line)
    if is_first_of_a_backup and (number := int(mr.params["signal"])):
        os.kill(os.getpid(), number)
    time.sleep(0.01 if is_helped() else 0.15)
    mr.count("answers")
    yield line, 1

job = mr.Job(map=ask)
"""


@pytest.mark.repeat_except(signal=19)
@pytest.mark.parametrize("signal", [0, 9, 19], ids=["healthy", "killed", "stuck"])
def test_backups_fill_the_slots_and_never_hold_up_the_job(podreduce, tmp_path, monkeypatch, signal):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(JOB)
    Path("in").write_text("".join(f"{n}\n" for n in range(500)))
    params = f"--param log={tmp_path}/log --param signal={signal}"
    ran = podreduce(f"run job.py -i in -o out --parallelism 4 --max-attempts 1 {params}")
    assert Path("out/part-00000").read_text() == "".join(f"{n}\t1\n" for n in range(500))
    assert "map.replayed_records" in ran.err and "Warning" not in ran.err
    logged = [line.split() for line in Path("log").read_text().splitlines()]
    loads = Counter(pid for pid, text in logged if text == "load")
    assert len(loads) > 1 and set(loads.values()) == {1}
    assert "backup" in podreduce("status out").out
