"""`job.run()` from users' own programs, and what gets shipped."""

import io
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

import podreduce as mr
from podreduce.programs.bundle import bundle_file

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
        job.run("in.txt", "out")
    """
    write({"a.py": source})
    assert "is another job when the file is loaded" in python("a.py")


def test_a_closure_is_refused_with_advice():
    with pytest.raises(mr.JobFailed, match="top level"):
        mr.Job(map=lambda path, line: None).run("in.txt", "out")


def test_options_are_the_specs_fields():
    Path("t.csv").write_text("a;b\n1;2\n")
    result = mr.Job().run(
        {"t": Path("t.csv")}, Path("out"), output_format="jsonl", split_size="1Mi"
    )
    assert Path(result.parts[0]).read_text().replace(" ", "") == '{"key":"t.csv","a":"1","b":"2"}\n'
    with pytest.raises(mr.JobFailed, match=r"spec\.reducer: no such field"):
        mr.Job().run("in.txt", "other", reducer=2)


def test_only_imported_modules_are_shipped():
    write(
        {
            "job.py": "def f():\n    import near, json\n    from pkg import inner",
            "near.py": "import job",
            "pkg/__init__.py": "",
            "pkg/inner.py": "from . import other",
            "pkg/other.py": "",
            "pkg/unused.py": "",
            "secrets_file.py": "",
        }
    )
    bundle = bundle_file(Path("job.py"))
    assert zipfile.ZipFile(io.BytesIO(bundle)).namelist() == [
        "podreduce.json",
        "job.py",
        "near.py",
        "pkg/__init__.py",
        "pkg/inner.py",
        "pkg/other.py",
    ]
    Path("job.py").touch()
    assert bundle_file(Path("job.py")) == bundle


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
