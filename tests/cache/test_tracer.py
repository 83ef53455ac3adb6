"""Which paths, programs and variables count, and what happens where the tracer cannot see."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from podreduce.cache import digests, environment
from podreduce.common import tracer
from podreduce.spec.protocol import UNTRACED_VARIABLE
from tests.support.inline import InlineJob, job_spec, run_attempt, run_inline

TOP = "import ctypes, os, shutil, subprocess, sys, tempfile, urllib.request, warnings\n"


def job_that_gives(expression, top="", more=""):
    return f"{TOP}{top}\ndef m(*_):\n    yield 'k', str({expression})\njob = mr.Job(map=m{more})"


@pytest.fixture
def cached(tmp_path):
    """Runs a job with the cache. Gives its value, and why its map ran, if it did."""

    def run(source, **fields):
        output = {"path": f"{tmp_path}/out", "overwrite": True}
        job = run_inline(source, ["a"], output, cache={"path": f"{tmp_path}/cache"}, **fields)
        return job.lines()[0][2:], job.result().notes[-1].partition("to map: ")[2]

    return run


def compiled(folder, name, source, *flags):
    (folder / f"{name}.c").write_text(source)
    subprocess.run(["cc", f"{name}.c", "-o", name, *flags], cwd=folder, check=True)
    return folder / name


@pytest.mark.parametrize("place", ["/dev/shm/{name}", "{tmp}/site-packages/ocr"])
def test_a_file_counts_wherever_it_lies(cached, tmp_path, place, request):
    folder = Path(place.format(name=f"podreduce-{os.getpid()}", tmp=tmp_path))
    folder.mkdir(parents=True)
    request.addfinalizer(lambda: shutil.rmtree(folder))
    source = job_that_gives(f"open('{folder}/weights').read()")
    for value in "12":
        (folder / "weights").write_text(value)
        assert cached(source)[0] == value
    (folder / "weights").write_text("2")
    assert cached(source) == ("2", "")


def test_an_installed_file_counts_by_its_record_until_it_is_edited(cached, tmp_path):
    (module := tmp_path / "site-packages/x/data").parent.mkdir(parents=True)
    (record := tmp_path / "site-packages/x-1.dist-info/RECORD").parent.mkdir()
    source = job_that_gives(f"os.path.exists('{module}') and open('{module}').read()")
    for time, why in ((1, "they are new to the cache"), (2, "")):
        module.write_text("1")
        os.utime(module, (0, time))
        record.write_text("x/data,sha256=one,1\n")
        os.utime(record, (0, time))
        assert cached(source) == ("1", why)
    module.write_text("2")
    assert cached(source) == ("2", f"the file {module} changed")


@pytest.mark.parametrize(
    "expression",
    [
        "tempfile.NamedTemporaryFile(delete=False, dir='{tmp}').close()",
        "open(shutil.copy('{tmp}/data', tempfile.mkdtemp(dir='{tmp}'))).read()",
        "subprocess.run('f=$(mktemp -p {tmp}); date +%N >$f; cat $f; rm $f', shell=True).stdout",
        "open('{tmp}/log', 'a').write('x')",
        "os.makedirs('{tmp}/logs/today', exist_ok=True)",
        "open('/proc/uptime').close()",
        "__import__('ctypes.util').util.find_library('m')",
        "os.path.exists('/usr/lib/libcuda.so.1')",
    ],
)
def test_what_a_task_writes_and_the_machine_tells_does_not_count(cached, tmp_path, expression):
    (tmp_path / "data").write_text("1")
    source = job_that_gives(expression.format(tmp=tmp_path))
    cached(source)
    assert cached(source)[1] == ""


def test_a_file_that_a_task_has_downloaded_counts_as_it_was_left(cached, tmp_path):
    model = tmp_path / "model"
    fetch = f"os.path.exists('{model}') or open('{model}', 'w').write('1')"
    source = job_that_gives(f"({fetch}) and open('{model}').read()")
    assert [cached(source)[1] for _ in "12"] == ["they are new to the cache", ""]
    model.write_text("2")
    assert cached(source)[0] == "2"


def test_a_file_that_changes_after_it_was_read_is_not_filed_under_its_new_state(cached, tmp_path):
    (counter := tmp_path / "counter").write_text("1")
    source = job_that_gives(
        f"(n := open('{counter}').read(), open('{counter}', 'w').write('2'))[0]"
    )
    assert [cached(source)[0] for _ in "12"] == ["1", "2"]


def test_a_file_counts_through_a_link_that_the_task_made(cached, tmp_path):
    (tmp_path / "models").mkdir()
    source = job_that_gives(f"os.symlink('{tmp_path}/models', 'here') or open('here/a').read()")
    for value in "12":
        (tmp_path / "models/a").write_text(value)
        assert cached(source)[0] == value


def test_times_count_where_the_code_asks_for_them(cached, tmp_path):
    (folder := tmp_path / "checkpoint").mkdir()
    (file := tmp_path / "file").write_text("1")
    for path, asking in (
        (folder, "os.path.getmtime('{}')"),
        (file, "os.fstat(os.open('{}', 0)).st_mtime"),
    ):
        for time in (1, 2):
            os.utime(path, (0, time))
            assert cached(job_that_gives(asking.format(path)))[0] == f"{time}.0"


def test_a_listing_counts_which_names_are_folders(cached, tmp_path):
    (path := tmp_path / "data/x").mkdir(parents=True)
    source = job_that_gives(f"next(os.scandir('{path.parent}')).is_dir()")
    assert cached(source)[0] == "True"
    path.rmdir()
    path.touch()
    assert cached(source)[0] == "False"


def test_the_interpreter_of_a_script_counts(cached, tmp_path):
    (script := tmp_path / "script").write_text(f"#!{tmp_path}/interpreter\n")
    script.chmod(0o755)
    for value in "12":
        compiled(tmp_path, "interpreter", f"int main(void) {{ return {value}; }}")
        assert cached(job_that_gives(f"subprocess.run(['{script}']).returncode"))[0] == value


def test_a_program_with_the_address_sanitizer_still_starts(cached, tmp_path):
    program = compiled(tmp_path, "checked", "int main(void) { return 7; }", "-fsanitize=address")
    assert cached(job_that_gives(f"subprocess.run(['{program}']).returncode"))[0] == "7"


def test_opening_a_file_through_ctypes_is_not_trusted(cached):
    source = job_that_gives("bool(ctypes.CDLL('libc.so.6').fopen)")
    assert "cannot see into fopen in ctypes" in [cached(source) for _ in "12"][1][1]


def test_a_shipped_script_may_name_a_variable_of_the_session(cached, tmp_path, monkeypatch):
    (tmp_path / "s.sh").write_text("echo $COLUMNS")
    source = job_that_gives("int(subprocess.check_output(['sh', 's.sh']))")
    for value in "12":
        monkeypatch.setenv("COLUMNS", value)
        assert cached(source, code={"files": [f"{tmp_path}/s.sh"]})[0] == value


@pytest.mark.parametrize(
    "asking", ["frame.query('a > @LEAST')", "frame.query(Q)", "pandas.eval('LEAST')"]
)
def test_a_global_that_only_an_expression_names_counts(cached, asking):
    top = "import pandas\nframe, Q = pandas.Series([1, 2]).to_frame('a'), 'a > @LEAST'\nLEAST = "
    top += "int(mr.params['n'])"
    source = job_that_gives(f"repr({asking}).split()".replace("frame.", "frame.copy()."), top)
    assert len({cached(source, params={"n": value})[0] for value in "02"}) == 2


def test_an_output_that_a_map_reads_counts(cached, tmp_path):
    table = {"path": f"{tmp_path}/table", "format": "pairs", "overwrite": True}
    for value in "12":
        run_inline("job = mr.Job()", [value], table).result()
        assert cached(job_that_gives(f"next(mr.read_pairs('{tmp_path}/table'))[1]"))[0] == value


def test_a_warning_does_not_make_the_jobs_file_count(cached):
    source = job_that_gives("warnings.formatwarning('careful', Warning, __file__, 1) and 1")
    cached(source)
    assert cached(f"{source}  # a remark") == ("1", "")


def test_a_library_counts_with_those_on_its_run_path_and_the_variables_it_reads(
    cached, tmp_path, monkeypatch
):
    outer = """
    #include <dlfcn.h>
    #include <stdlib.h>
    int value(void) {
        void *inner = dlopen("inner.so", RTLD_NOW);
        return atoi(getenv("KNOB")) + *(int *)dlsym(inner, "number");
    }"""
    compiled(tmp_path, "outer.so", outer, "-shared", "-fPIC", "-ldl", "-Wl,-rpath,$ORIGIN")
    program = f"import ctypes; print(ctypes.CDLL('{tmp_path}/outer.so').value())"
    in_a_child = f"int(subprocess.check_output([sys.executable, '-S', '-c', {program!r}]))"
    monkeypatch.setenv("KNOB", "0")
    for value in "12":
        compiled(tmp_path, "inner.so", f"int number = {value};", "-shared", "-fPIC")
        assert cached(job_that_gives(in_a_child))[0] == value
    for knob, value in ("13", "24"):
        monkeypatch.setenv("KNOB", knob)
        assert cached(job_that_gives(f"ctypes.CDLL('{tmp_path}/outer.so').value()"))[0] == value


@pytest.mark.parametrize("how", ["subprocess.run(['{}'])", "os.system('{}')"])
def test_a_task_with_a_statically_linked_child_is_reused_only_with_depends_on(
    cached, tmp_path, how
):
    call = how.format(compiled(tmp_path, "tool", "int main(void) { return 0; }", "-static"))
    whys = [
        cached(job_that_gives(call, more=more))[1] for more in ("", "", *[", depends_on='v1'"] * 2)
    ]
    assert whys[1].startswith("the tracer cannot see into tool") and "depends_on" in whys[1]
    assert whys[3] == ""


def test_a_program_in_go_is_not_trusted_though_it_loads_the_tracer(cached, tmp_path):
    note = """
    __attribute__((section(".note.go.buildid"), aligned(4), used))
    static const struct { int sizes[3]; char owner[4], id[4]; } note = {{4, 4, 4}, "Go", "id"};
    int main(void) { return 0; }"""
    source = job_that_gives(f"os.system('{compiled(tmp_path, 'gotool', note)}')")
    assert "cannot see into gotool" in [cached(source) for _ in "12"][1][1]


def test_without_the_tracer_nothing_is_reused(cached, monkeypatch):
    monkeypatch.setattr(tracer, "loaded_library", lambda: None)
    assert [cached(job_that_gives(1)) for _ in "12"][1][1].startswith("the tracer is not loaded")


def test_a_log_that_is_gone_is_not_trusted(cached):
    source = job_that_gives("os.unlink('../spills/trace')")
    assert "could not write its log" in [cached(source) for _ in "12"][1][1]


@pytest.mark.parametrize(
    ("change", "maps"), [({}, 0), ({"side": "2"}, 1), ({"image": "other"}, 1)], ids=str
)
def test_a_pod_without_the_tracer_depends_on_its_image_and_all_side_files(
    tmp_path, monkeypatch, change, maps
):
    monkeypatch.setattr(tracer, "loaded_library", lambda: None)
    monkeypatch.setenv(UNTRACED_VARIABLE, "worker")
    (side := tmp_path / "side").write_text("1")
    source = job_that_gives("open('side').read()", more=", reduce=lambda k, v: [(k, 1 / 0)]")
    job = run_inline(source, ["a"], tmp_path / "out", code={"files": [str(side)]}, maxAttempts=1)
    side.write_text(change.get("side", "1"))
    monkeypatch.setenv(UNTRACED_VARIABLE, change.get("image", "worker"))
    job.resume(source.replace("1 / 0", "next(v)"), files=[str(side)])
    assert job.lines() == [f"k\t{side.read_text()}"] and job.ran.count("map-0") == maps


@pytest.mark.parametrize("name", ["TMUX_PANE", "SSH_AUTH_SOCK", "NVIDIA_VISIBLE_DEVICES"])
def test_a_variable_of_the_session_counts_only_if_the_job_names_it(cached, monkeypatch, name):
    search = job_that_gives("(dict(os.environ), os.system('true')) and 1")
    for value in "12":
        monkeypatch.setenv(name, value)
        assert cached(job_that_gives(f"os.getenv('{name}')"))[0] == value
        why = cached(search)[1]
    assert why == ""


def test_urllib_makes_no_variable_count(cached, monkeypatch):
    for value in "12":
        monkeypatch.setenv("SOME_RUN_ID", value)
        why = cached(job_that_gives("urllib.request.getproxies() and 1"))[1]
    assert why == ""


@pytest.mark.parametrize("where", ["top", "map"])
def test_a_file_that_was_left_beside_the_job_fails_it(podreduce, tmp_path, monkeypatch, where):
    monkeypatch.chdir(tmp_path)
    Path("jobs").mkdir()
    Path("jobs/stop.txt").write_text("the")
    Path("in").write_text("a")
    look = "os.path.exists(os.path.join(os.path.dirname(__file__), 'stop.txt'))"
    source = job_that_gives("X", f"X = {look}") if where == "top" else job_that_gives(look)
    Path("jobs/job.py").write_text(f"import podreduce as mr\n{source}")
    assert "add --file stop.txt" in podreduce("run jobs/job.py -i in -o out").err
    assert podreduce("run jobs/job.py -i in -o out --file jobs/stop.txt").status == 0


def test_a_folder_that_was_left_beside_the_job_fails_it(podreduce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lists").mkdir()
    Path("lists/a").write_text("a")
    source = job_that_gives("__import__('glob').glob('lists/*')")
    Path("job.py").write_text(f"import podreduce as mr\n{source}")
    assert "add --file lists" in podreduce("run job.py -i lists/a -o out").err


def test_a_job_without_a_cache_hashes_no_file(tmp_path, monkeypatch):
    for module in (digests, environment):
        monkeypatch.setattr(module, "file_digest", None)
    (data := tmp_path / "data").write_text("1")
    source = job_that_gives(f"open('{data}').read() + open('data').read()")
    job = run_inline(source, ["a"], tmp_path / "out", code={"files": [str(data)]})
    assert job.lines() == ["k\t11"]


def test_a_seal_holds_no_list_of_uses(tmp_path):
    looks = f"sum(os.path.exists(f'{tmp_path}/{{_[1]}}/{{n}}') for n in range(10_000))"
    job = InlineJob(job_spec(job_that_gives(looks, more=", reduce=max"), "abc", tmp_path / "out"))
    seal = job.run(until="seal")
    run_attempt(job.spec, seal)  # which imports what it needs
    tracemalloc.start()
    assert not run_attempt(job.spec, seal).failure
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20


def test_a_mapper_that_reads_its_number_is_not_reused(podreduce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("m.sh").write_text("echo $mapreduce_task_partition")
    for name in "ba":
        Path("in", name).write_text("x")
        words = "run -i in -o out --overwrite --cache cache --split-size 1 --file m.sh"
        podreduce(words, "--mapper", "sh m.sh")
    assert podreduce("cat out").out.split() == ["0", "1"]


def test_the_tracer_loads_from_a_path_with_a_space(tmp_path, monkeypatch):
    (folder := tmp_path / "my projects").mkdir()
    monkeypatch.setattr(tracer, "_LIBRARY", shutil.copy(tracer._LIBRARY, folder))
    monkeypatch.setattr(tracer, "_library_path", tracer._library_path.__wrapped__)
    check = "import ctypes; ctypes.CDLL(None).podreduce_start"
    subprocess.run([sys.executable, "-c", check], env=tracer.preloading(), check=True)
