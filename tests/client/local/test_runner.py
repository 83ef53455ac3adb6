import hashlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from podreduce import JobFailed
from podreduce.client.local import runner
from podreduce.client.local.history import find_run
from podreduce.job.packaging.bundle import bundle_named
from podreduce.spec.job import parse_spec
from podreduce.storage import Router
from tests.support.inline import WORD_COUNT, job_spec, names_in
from tests.support.memory import peak_mebibytes
from tests.support.shared_data import shared_data
from tests.support.waiting import wait_for

INPUT = [{"path": "in.txt"}]
BOOKS_HASH = "08d25f8329d8b7054a8330033736775249ffd98ca861f12e24e0cda079322c19"


@pytest.mark.parametrize("split_size", ["200Ki", "1Mi", "64Mi"])
def test_word_count_of_the_books(split_size):
    Path("job.zip").write_bytes(bundle_named(f"{Path(__file__).parents[3]}/examples/wordcount.py"))
    where = {"inputs": [{"path": str(shared_data("books"))}], "output": {"path": "out"}}
    spec = parse_spec({"code": {"bundle": "job.zip"}, "splitSize": split_size, **where})
    lines = b"".join(Path(part).read_bytes() for part in runner.run(spec, "books").parts)
    counts = sorted(lines.replace(b"\t", b" ").splitlines(keepends=True))
    assert hashlib.sha256(b"".join(counts)).hexdigest() == BOOKS_HASH


def test_success_leaves_only_the_output_and_clears_earlier_failures():
    with pytest.raises(JobFailed):
        runner.run(job_spec("job = mr.Job(map=divmod)", INPUT, "out", maxAttempts=1), "broken")
    logs, phases = [], []
    source = "job = mr.Job(map=lambda path, line: print(path, line))"
    runner.run(
        job_spec(source, INPUT, "out"),
        "talkative",
        on_log=lambda *log: logs.append(log),
        on_status=lambda status: phases.append(status.phase),
    )
    assert logs == [("map-0", "in.txt 1\nin.txt two\nin.txt 3\n")]
    assert {"Mapping", "Committing", "Succeeded"} <= set(phases)
    assert sorted(os.listdir()) == ["in.txt", "out"]
    assert sorted(os.listdir("out")) == ["_SUCCESS", "part-00000"]
    run = find_run(Router(), os.path.abspath("out"))
    assert [a.assignment.task for a in run.attempts] == ["plan", "map-0", "commit", "cleanup"]
    assert run.log_of(Router(), run.attempts[1].uid) == logs[0][1]


def test_a_run_through_s3(s3):
    result = runner.run(job_spec(WORD_COUNT, INPUT, f"{s3}/out"), "remote")
    assert Router().get(result.parts[0]) == b"1\t1\n3\t1\ntwo\t1\n"
    assert names_in(s3) == ["out/_SUCCESS", "out/part-00000"]


def test_a_log_is_bounded():
    source = "job = mr.Job(map=lambda path, line: print(line, 'x' * 1_000_000, line))"
    logs = []
    runner.run(job_spec(source, INPUT, "out"), "noisy", on_log=lambda task, text: logs.append(text))
    assert re.fullmatch(r"1 x+\n\[[\d,]+ bytes left out\]\nx+ 3\n", logs[0])
    assert len(logs[0]) < 600_000


HANGING_PROGRAM = """
import os, subprocess, pathlib
import podreduce as mr

def hang(key, values):
    child = subprocess.Popen(["sleep", "600"])
    pathlib.Path(mr.params["note"]).write_text(f"{os.getpid()} {child.pid} {os.getppid()}")
    child.wait()

if __name__ == "__main__":
    params = {"note": os.path.abspath("pids")}
    mr.Job(reduce=hang).run("in.txt", "out", overwrite=True, params=params, max_attempts=1)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ending_a_run_ends_its_processes_and_spares_the_earlier_output(ending):
    runner.run(job_spec(WORD_COUNT, INPUT, "out"), "earlier")
    earlier = list(Router().list(os.path.abspath("out")))
    Path("hang.py").write_text(HANGING_PROGRAM)
    Path("pids").touch()
    with subprocess.Popen(
        [sys.executable, "hang.py"],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as program:
        pids = wait_for(lambda: Path("pids").read_text().split(), "the reduce to hang")
        program.send_signal(ending)
    wait_for(lambda: not any(map(is_running, pids)), "its processes to end")
    assert list(Router().list(os.path.abspath("out"))) == earlier
    runner.run(job_spec(WORD_COUNT, INPUT, {"path": "out", "overwrite": True}), "later")
    assert len(os.listdir("out")) == len(earlier) and not os.path.exists("_podreduce")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a parent's end")
@pytest.mark.parametrize("victim", ["supervisor", "fork server"])
def test_no_worker_outlives_a_process_that_is_killed_above_it(victim):
    Path("hang.py").write_text(HANGING_PROGRAM)
    Path("pids").touch()
    with subprocess.Popen([sys.executable, "hang.py"], stderr=subprocess.DEVNULL):
        pids = wait_for(lambda: Path("pids").read_text().split(), "the reduce to hang")
        server = Path(f"/proc/{pids[-1]}/stat").read_text().rpartition(")")[2].split()[1]
        os.kill(int(pids[-1] if victim == "supervisor" else server), signal.SIGKILL)
        wait_for(lambda: not any(map(is_running, pids)), "its processes to end")


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder]).returncode:
        pytest.skip("mounting a small disk needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_named(small_disk, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(small_disk))
    source = "job = mr.Job(map=lambda path, line: open('x', 'wb').write(bytes(2 << 20)))"
    with pytest.raises(JobFailed, match=r"no space is left in TMPDIR \(.*disk\)"):
        runner.run(job_spec(source, INPUT, "out", maxAttempts=1), "full", folder=small_disk)


def test_a_place_for_working_data_that_cannot_be_written_names_the_option():
    Path("_podreduce").touch()
    with pytest.raises(JobFailed, match=r"--scratch \(storage.scratch\)"):
        runner.run(job_spec(WORD_COUNT, INPUT, "out"), "blocked")
    assert runner.run(job_spec(WORD_COUNT, INPUT, "out", storage={"scratch": "work"}), "free").parts


def test_many_rows_are_written_as_parquet_inside_the_memory_limit():
    source = "job = mr.Job(lambda p, l: ((n, {'a': str(n), 'b': n / 2}) for n in range(600_000)))"
    Path("rows.py").write_text(f"import podreduce as mr\n{source}")
    command = "run rows.py -i in.txt -o out --format whole --output-format parquet --memory 128Mi"
    assert peak_mebibytes(command) <= 128


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return bool(state) and not state.startswith("Z")


def test_a_hot_key_many_times_the_memory_limit_stays_inside_it():
    source = """
    import os, resource
    def note_peak(name):
        mr.count(name, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    def flood(path, line):
        block = "x" * 100_000
        for number in range(10_000):
            yield "hot", f"{number}{block}"
        note_peak("map")
    def measure(key, values):
        yield key, sum(1 for _ in values)
        note_peak("reduce")
    job = mr.Job(map=flood, reduce=measure)
    """
    limit = {"resources": {"limits": {"memory": "96Mi"}}}
    result = runner.run(job_spec(source, ["x"], "out", map=limit, reduce=limit), "hot")
    assert Path(result.parts[0]).read_text() == "hot\t10000\n"
    assert result.counters["map.spills"] > 0
    unit = 1 if sys.platform == "darwin" else 1024
    assert max(result.counters["map"], result.counters["reduce"]) * unit < 96 << 20


@pytest.mark.parametrize("given", ["d/a.txt", "d", "d/", "*/a.*", "d/*.txt"])
def test_wildcard_signs_above_the_current_folder_change_no_name(given, monkeypatch):
    Path("x[1]/d").mkdir(parents=True)
    monkeypatch.chdir("x[1]")
    Path("d/a.txt").write_text("line")
    source = "job = mr.Job(map=lambda path, line: [(path, open('d/a.txt').read())])"
    result = runner.run(job_spec(source, [{"path": given}], "out", code={"files": ["d"]}), "names")
    assert Path(result.parts[0]).read_text() == "d/a.txt\tline\n"
    with pytest.raises(JobFailed, match="overlaps"):
        runner.run(job_spec(source, [{"path": "*/part-*"}], "out"), "overlap")
