"""`job.run()` from users' own programs, and what gets shipped."""

import io
import re
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

import podreduce as mr
from podreduce.job.packaging.bundle import bundle_named

RUN = """
if __name__ == "__main__":
    print(open({job}.run("in.txt", "out").parts[0]).read(), end="")
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_input(tmp_path, monkeypatch):
    (tmp_path / "in.txt").write_text("1\ntwo\n3\n")
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("import podreduce as mr\n" + textwrap.dedent(text))


def python(*arguments):
    ran = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    return ran.stdout + ran.stderr


LENGTH = "def length(path, line): yield 'n', len(line)\n"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"a.py": LENGTH + RUN.format(job="mr.Job(map=length, reduce=sum)")}, ["a.py"]),
        (
            {"a.py": "j = mr.Job(lambda _, l: [('n', len(l))], reduce=sum)" + RUN.format(job="j")},
            ["a.py"],
        ),
        (
            {
                "lib/b.py": "def make(f): return mr.Job(map=f, reduce=sum)",
                "a.py": "from lib.b import make\n" + LENGTH + RUN.format(job="make(length)"),
            },
            ["a.py"],
        ),
        (
            {
                "app/__init__.py": "",
                "app/b.py": LENGTH,
                "app/a.py": "from .b import length\nj = mr.Job(length, reduce=sum)"
                + RUN.format(job="j"),
            },
            ["-m", "app.a"],
        ),
    ],
    ids=["under the guard", "lambda", "made by a library", "in a package"],
)
def test_the_ways_that_programs_define_jobs(files, command):
    write(files)
    assert python(*command) == "n\t5\n"


def test_a_job_changed_under_the_guard_is_not_mistaken_for_the_one_above():
    source = """
    job = mr.Job(map=lambda path, line: [(line, 1)])
    if __name__ == "__main__":
        job = mr.Job(map=lambda path, line: [(line, 2)])
        print(open(job.run("in.txt", "out").parts[0]).read(), end="")
    """
    write({"a.py": source})
    assert python("a.py") == "1\t2\ntwo\t2\n3\t2\n"


SHOW = """
    job = mr.Job(map=value, reduce=max)
    print(job.test([("a", "b")]), open(job.run("in.txt", "out").parts[0]).read(), end="")
"""
CHANGES = {
    "a new global": ("", "X = 7", "X"),
    "a global set again": ("X = 1", "X = 7", "X"),
    "a dict changed": ("X = {'n': 1}", "X['n'] = 7", "X['n']"),
    "a set filled": ("X = set()", "X.add(7)", "max(X)"),
    "through an alias": ("X = Y = []", "Y.append(7)", "X[0]"),
    "by a function": ("X = 1\ndef main():\n global X\n X = 7", "main()", "X"),
    "for a helper": ("X = 1\ndef get(): return X", "X = 7", "get()"),
    "of a class": ("class C: n = 1", "C.n = 7", "C.n"),
    "of an object": ("class C: n = 1\nX = C()", "X.n = 7", "X.n"),
    "of a module": ("import config", "config.N = 7", "config.get()"),
    "in a module's dict": ("from config import D, look", "D['n'] = 7", "look()"),
    "by name": ("X = [1]", "globals().update(X=[7])", "X[0]"),
    "a function": ("", "def get(): return 7", "get()"),
    "a default": ("X = []\ndef get(x=X): return x[0]", "X.append(7)", "get()"),
    "in a closure": ("X = []\nget = (lambda x: lambda: x[0])(X)", "X.append(7)", "get()"),
    "part of a dict": ("X = {'a': []}\nY = X['a']", "X['a'].append(7)", "Y[0]"),
    "of a function": ("def f(): pass\nf.n = 1", "f.n = 7", "f.n"),
    "by a library": (
        "class C: n = 1",
        "import builtins; vars(builtins)['set' 'attr'](C, 'n', 7)",
        "C.n",
    ),
    "read by name": ("import config", "config.N = 7", "getattr(config, 'N')"),
    "the arguments": ("import sys\nN = len(sys.argv) + 6", "pass", "N"),
    "not a marker": ("X = object()\ndef get(x=X): return x", "bool(X)", "7 * (get() is X)"),
    "not a namesake": ("import enum\nclass K(enum.Enum): job = 7", "pass", "K.job.value"),
    "not a lock": ("import threading\nX = {1: threading.Lock(), 2: 7}", "X[2]", "X[2]"),
}


@pytest.mark.parametrize(("top", "change", "use"), CHANGES.values(), ids=CHANGES)
def test_what_the_main_guard_changes_reaches_the_tasks(top, change, use):
    config = "N, D = 1, {}\ndef get(): return N\ndef look(): return D['n']"
    guard = f"if __name__ == '__main__':\n    {change}{SHOW}"
    write({"config.py": config, "a.py": f"{top}\ndef value(p, l): yield 'n', {use}\n{guard}"})
    assert python("a.py") == "[('n', 7)] n\t7\n"


@pytest.mark.parametrize("mapper", ["held", "held.map", "partial(Map.map, held)"])
def test_what_the_main_guard_puts_into_a_mapper_reaches_the_tasks(mapper):
    source = f"""
    from functools import partial
    class Map:
        def __init__(self): self.numbers = [1]
        def map(self, path, line): yield "n", max(self.numbers)
        __call__ = map
    held = Map()
    job = mr.Job({mapper}, reduce=max)
    if __name__ == "__main__":
        held.numbers.append(7)
        print(open(job.run("in.txt", "out").parts[0]).read(), end="")
    """
    write({"a.py": source})
    assert python("a.py") == "n\t7\n"


def test_a_carried_path_of_a_shipped_file_leads_to_its_copy():
    source = """
    from pathlib import Path
    FILES = {"stop": str(Path(__file__).with_name("in.txt"))}
    def is_beside(path, line): yield Path(FILES["stop"]).parent == Path(__file__).parent, 1
    job = mr.Job(is_beside, reduce=sum)
    if __name__ == "__main__":
        print(open(job.run("in.txt", "out", files=[FILES["stop"]]).parts[0]).read(), end="")
    """
    write({"a.py": source})
    assert python("a.py") == "true\t3\n"


def test_module_level_code_still_runs_in_each_task():
    source = """
    import os, sqlite3
    PID, DB = os.getpid(), sqlite3.connect(":memory:")
    def value(path, line): yield "n", PID == os.getpid() and DB.execute("select 7").fetchone()[0]
    if __name__ == "__main__":
        print(PID and DB and "used", end=" ")
    """
    write({"a.py": textwrap.dedent(source) + SHOW})
    assert python("a.py") == "used [('n', 7)] n\t7\n"


def test_a_global_that_cannot_be_sent_is_refused_by_name():
    top = "import threading\ndef value(path, line): yield 'n', LOCK.locked()\n"
    write({"a.py": f"{top}if __name__ == '__main__':\n    LOCK = threading.Lock(){SHOW}"})
    assert "the global `LOCK`, which cannot be sent" in python("a.py")


def test_a_closure_travels_by_value():
    source = """
    def make(factor): return lambda path, line: [("n", factor * len(line))]
    if __name__ == "__main__":
        print(open(mr.Job(make(2), reduce=sum).run("in.txt", "out").parts[0]).read(), end="")
    """
    write({"a.py": source})
    assert python("a.py") == "n\t10\n"


def test_functions_from_the_prompt_travel_with_their_globals_and_modules():
    write({"helpers.py": "STEP = 1\ndef size(line): return STEP * len(line)"})
    prompt = """
    import functools, helpers, podreduce as mr
    from podreduce import params
    helpers.STEP, NAME = 2, "n"
    @functools.cache
    def offset(): return int(params["offset"])
    def length(path, line): yield NAME, helpers.size(line) + offset()
    result = mr.Job(length, reduce=sum).run("in.txt", "out", params={"offset": "100"})
    print(open(result.parts[0]).read(), end="")
    """
    assert python("-c", textwrap.dedent(prompt)) == "n\t310\n"


def test_bytecode_for_another_python_is_refused(monkeypatch):
    monkeypatch.setattr("podreduce.job.packaging.bundle.PYTHON", "3.99")
    with pytest.raises(mr.JobFailed, match=r"Python 3\.99.*BUILD_IMAGE=python:3\.99"):
        mr.Job(map=eval("lambda path, line: None", {})).run("in.txt", "out")


PACKAGED = """
from importlib.resources import files
{imports}
KEY = files("app").joinpath("data/k").read_text()[-1]
job = top = mr.Job(lambda path, line: [(KEY, size(line))], reduce=sum)
"""


@pytest.mark.parametrize(
    "job", ["app/jobs/a.py", "app/jobs/a.py:top", "app.jobs.a", "app.jobs.a:top"]
)
@pytest.mark.parametrize(
    "imports", ["from ..b import size", "from app.b import size", "size = len"]
)
def test_a_job_in_a_package_comes_with_its_data(podreduce, job, imports):
    files = {"app/__init__.py": "", "app/jobs/__init__.py": "", "app/b.py": "size = len"}
    write(files | {"app/data/k": "n", "app/jobs/a.py": PACKAGED.format(imports=imports)})
    assert podreduce(f"run {job} -i in.txt -o out").status == 0
    assert podreduce("cat out").out == "n\t5\n"


@pytest.mark.parametrize(
    ("marker", "imports"), [("__init__.py", "from b import size"), ("x", "from app.b import size")]
)
def test_a_script_in_a_package_and_a_package_with_no_marker(podreduce, marker, imports):
    job = "job = mr.Job(lambda path, line: [('n', size(line))], reduce=sum)"
    write({f"app/{marker}": "", "app/b.py": "size = len", "app/a.py": f"{imports}\n{job}"})
    assert podreduce("run app/a.py -i in.txt -o out").status == 0
    assert podreduce("cat out").out == "n\t5\n"


def test_a_side_folder_keeps_names_that_inputs_hide(podreduce):
    job = "import lib\njob = mr.Job(lambda *_: [(lib.N, open('lib/.rc').read()[-1])], reduce=max)"
    write({"side/lib/__init__.py": "N = 'n'", "side/lib/.rc": "7", "a.py": job})
    assert podreduce("run a.py -i in.txt -o out --file side/lib").status == 0
    assert podreduce("cat out").out == "n\t7\n"


def test_every_task_and_program_hashes_alike(podreduce, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "random")
    write({"a.py": "job = mr.Job(lambda path, line: [(hash('x'), None)], total_order=True)"})
    podreduce("run a.py -i in.txt -o python")
    podreduce("run -i in.txt -o piped --mapper", f"{sys.executable} -c 'print(hash(\"x\"))'")
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    wanted = python("-c", "print(hash('x'))")
    assert (podreduce("cat python").out, podreduce("cat piped").out) == (3 * wanted, wanted)


def test_debug_hashes_as_the_task_did(podreduce):
    write({"a.py": "job = mr.Job(lambda path, line: int(f'seed {hash(line)}'))"})
    seed = re.search(r"seed -?\d+", podreduce("run a.py -i in.txt -o out --max-attempts 1").err)[0]
    command = [sys.executable, "-m", "podreduce", "debug", "./out"]
    assert seed in subprocess.run(command, input="q", capture_output=True, text=True).stderr


def test_options_are_the_specs_fields():
    Path("t.csv").write_text("a;b\n1;2\n")
    result = mr.Job().run(
        {"t": Path("t.csv")}, Path("out"), output_format="jsonl", split_size="1Mi"
    )
    assert Path(result.parts[0]).read_text().replace(" ", "") == '{"key":"t.csv","a":"1","b":"2"}\n'
    with pytest.raises(mr.JobFailed, match=r"spec\.reducer: no such field"):
        mr.Job().run("in.txt", "other", reducer=2)


def test_only_imported_modules_and_packages_are_shipped():
    write(
        {
            "job.py": "def f():\n    import near, json\n    from pkg import inner",
            "near.py": "import job",
            "pkg/__init__.py": "",
            "pkg/inner.py": "from . import other",
            "pkg/other.py": "",
            "pkg/unused.py": "",
            "pkg/.env": "",
            "secrets_file.py": "",
        }
    )
    bundle = bundle_named("job.py")
    assert zipfile.ZipFile(io.BytesIO(bundle)).namelist() == [
        "podreduce.json",
        "job.py",
        "near.py",
        "pkg/__init__.py",
        "pkg/inner.py",
        "pkg/other.py",
        "pkg/unused.py",
    ]
    Path("job.py").touch()
    assert bundle_named("job.py") == bundle


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_that_map_starts_has_the_params_and_cannot_lose_a_count(method):
    source = f"""
        import multiprocessing

        def child():
            try:
                mr.count("calls")
            except RuntimeError as error:
                raise SystemExit(int(mr.params["status"]) * ("lost" in str(error)))

        def start(path, text):
            mr.count("calls")
            process = multiprocessing.get_context("{method}").Process(target=child)
            process.start()
            process.join()
            yield "status", process.exitcode

        if __name__ == "__main__":
            result = mr.Job(start).run("in.txt", "out", format="whole", params={{"status": "7"}})
            print(open(result.parts[0]).read(), end="")
    """
    write({"a.py": source})
    assert python("a.py") == "status\t7\n"


def test_a_jobs_file_hides_no_standard_module():
    source = """
        def middle(path, line):
            import statistics
            yield "n", statistics.median([1, 2, 3])

        if __name__ == "__main__":
            print(open(mr.Job(middle, reduce=sum).run("in.txt", "out").parts[0]).read(), end="")
    """
    write({"statistics.py": source})
    assert python("statistics.py") == "n\t6\n"


def test_a_file_that_was_not_shipped_gets_advice():
    run = "if __name__ == '__main__': mr.Job(look_up).run('in.txt', 'out', max_attempts=1)"
    write({"a.py": f"def look_up(path, line): open('in.txt')\n{run}"})
    assert "put files there with --file" in python("a.py")


def test_a_class_that_a_function_makes_as_the_file_loads_is_the_same_in_each_task(podreduce):
    source = """
    def stage(job, factor):
        class Size:
            def __init__(self, n):
                self.n = n * factor
        def total(key, sizes):
            yield key, sum(size.n for size in sizes if type(size) is Size)
        return job.then(lambda key, value: [("n", Size(len(str(value))))], reduce=total)
    job = stage(stage(mr.Job(), 2), 10)
    """
    write({"a.py": source})
    assert podreduce("run a.py -i in.txt --limit 9").out == "n\t20\n"


def test_the_cache_sees_an_edit_to_such_a_class_though_reduce_never_names_it(podreduce):
    source = """
    def sizes():
        class Size:
            def get(self):
                return {}
        return lambda path, line: [("n", Size())]
    job = mr.Job(map=sizes(), reduce=lambda key, sizes: [(key, next(sizes).get())])
    """
    for n in (1, 2):
        write({"a.py": source.format(n)})
        podreduce("run a.py -i in.txt -o out --overwrite --cache cache")
        assert podreduce("cat out").out == f"n\t{n}\n"
