import hashlib
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from podreduce.cli.flags import JobFlags
from podreduce.spec.data import READING_OPTIONS, Input
from tests.support.shared_data import shared_data

COMMAND = [sys.executable, "-m", "podreduce"]
COUNTS = "be\t2\nnot\t1\nor\t1\nto\t2\n"
BOOKS_SHA256 = "08d25f8329d8b7054a8330033736775249ffd98ca861f12e24e0cda079322c19"
NUMBERS = """
import podreduce as mr

def numbers(path, line):
    mr.count("[bold]seen\\x1b[2J")
    print("reading", line)
    if not line.isdigit():
        raise ValueError(line)
    yield int(line), 1

job = mr.Job(map=numbers, reduce=sum)
"""


def files():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def on_a_terminal(*words):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen([*COMMAND, *words], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


@pytest.fixture
def failed(podreduce):
    Path("digits.py").write_text(NUMBERS)
    Path("in.txt").write_text("1\nthree\n")
    return podreduce("run digits.py -i in.txt -o out --max-attempts 2")


def test_run_tells_its_progress_and_cat_prints_the_output(podreduce):
    status, out, err = podreduce("run wordcount.py -i in.txt -o out --reducers 1")
    assert (status, out) == (0, "")
    assert "wordcount: Mapping, map 0/1" in err and "1 part in" in err
    assert err.splitlines()[-1].split()[:3] == ["step1", "2", "4"]
    for target in ("out", "./out/", "out/part-00000"):
        assert podreduce("cat", target) == (0, COUNTS, "")


def test_the_example_manifest_runs_here(podreduce):
    status, out, _ = podreduce("run wordcount-job.yaml -o out --compression gzip --json")
    assert (status, len(json.loads(out)["parts"])) == (0, 2)
    assert "the\t4\n" in podreduce("cat out").out
    assert json.loads(podreduce("status out --json").out)["phase"] == "Succeeded"
    assert podreduce("status out --watch").status == 0


@pytest.mark.parametrize("split_size", ["200k", "1Mi", "64Mi"])
def test_word_count_of_the_books(podreduce, split_size):
    podreduce("run wordcount.py -o out -i", shared_data("books"), "--split-size", split_size)
    lines = sorted(podreduce("cat out").out.replace("\t", " ").encode().splitlines(keepends=True))
    assert hashlib.sha256(b"".join(lines)).hexdigest() == BOOKS_SHA256


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("run wordcount.py -i in.txt -o out --split-size 3MB", 2, "splitSize: '3MB' is not"),
        ("run absent.py -i in.txt -o out", 2, "absent.py does not exist"),
        ("run wordcount.py -i absent -o out", 1, "no input file matches absent"),
        ("run broken.py -i in.txt -o out", 1, "SyntaxError: invalid syntax (broken.py:1"),
        ("run wordcount.py -i in.txt -o taken", 1, "taken already exists"),
        ("run wordcount.py -i in.txt -o taken --overwrite", 1, "holds mine"),
        ("cat taken/", 2, "has no _SUCCESS"),
        ("cat ./absent", 2, "no output at ./absent"),
        ("logs ./taken", 2, "No local run"),
        ("status absent", 2, "no kubeconfig"),
        ("cat s3://podreduce/out", 2, "no kubeconfig"),
        ("submit wordcount.py -i in.txt -o out", 2, "no kubeconfig"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(podreduce, words, status, cause):
    Path("broken.py").write_text("def (\n")
    Path("taken").mkdir()
    Path("taken/mine").write_text("keep")
    before = files()
    outcome = podreduce(words)
    [line] = outcome.err.splitlines()
    assert (outcome.status, outcome.out) == (status, "")
    assert cause in line
    assert files() == before


def test_a_failure_names_its_cause_and_the_commands_to_type_next(podreduce, failed):
    assert failed.status == 1
    assert "map-0| reading three" in failed.err and "in.txt, line 2" in failed.err
    assert "podreduce logs ./out --failed" in failed.err and "podreduce debug ./out" in failed.err

    log = podreduce("logs ./out --failed").out
    assert log.startswith("==> map-0, attempt 1") and log.count("==>") == 1
    assert "reading three" in log and "raise ValueError(line)" in log
    assert podreduce("logs out --task map-0").out.count("==>") == 2
    assert "attempt 0" in podreduce("logs out --task map-0 --attempt 0").out
    assert "it has begun plan, map-0" in podreduce("logs out --task map-7").err
    shown = podreduce("status out").out
    assert "digits: Failed (UserError)" in shown and "(and 1 more like it)" in shown
    assert shown.count("in.txt, line 2") == 1
    assert podreduce("status out --watch").status == 1
    assert "failed, so it has no output" in podreduce("cat out").err


def test_debug_opens_pdb_at_the_bad_record(failed):
    before = files()
    done = subprocess.run(
        [*COMMAND, "debug", "out"], input="p line.upper()\n", capture_output=True, text=True
    )
    assert "numbers()" in done.stdout and "'THREE'" in done.stdout
    assert files() == before


def test_explain_names_the_used_columns_and_debug_shows_them_all(podreduce):
    Path("j.py").write_text("import podreduce as mr\njob = mr.Job(lambda p, row: int(row['a']))")
    Path("in.csv").write_text("a,b\nx,unused\n")
    assert "uses only the columns 'a'" in podreduce("explain j.py").out
    assert podreduce("run j.py -i in.csv -o out --max-attempts 1").status == 1
    done = subprocess.run([*COMMAND, "debug", "out"], input="p row", capture_output=True, text=True)
    assert "{'a': 'x', 'b': 'unused'}" in done.stdout


def test_a_terminal_gets_bars_and_none_of_the_users_escapes_or_markup():
    Path("digits.py").write_text(NUMBERS)
    Path("in.txt").write_text("1\n[/oops]\x1b[2J\n")
    shown = on_a_terminal("run", "digits.py", "-i", "in.txt", "-o", "out", "--skip-bad-records=1")
    assert "━" in shown and "succeeded" in shown
    assert r"reading [/oops]\x1b[2J" in shown and r"[bold]seen\x1b[2J" in shown
    assert "\x1b[2J" not in shown


def test_cat_is_exact_in_a_pipe_and_harmless_on_a_terminal(podreduce):
    Path("part").write_text("a\x1b[2J\n")
    assert podreduce("cat part").out == "a\x1b[2J\n"
    assert on_a_terminal("cat", "part") == "a\\x1b[2J\r\n"


def test_cat_ends_quietly_when_its_reader_has_had_enough():
    Path("part").write_text("line\n" * 1_000_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "cat", "part"], **pipes) as cat:
        assert cat.stdout.readline() == b"line\n"
        cat.stdout.close()
        assert (cat.stderr.read(), cat.wait()) == (b"", 0)


def test_a_local_run_imports_nothing_that_it_does_not_need():
    words = ["-X", "importtime", *COMMAND[1:], "run", "wordcount.py", "-i", "in.txt", "-o", "out"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"kubernetes", "urllib3", "rich", "yaml", "jinja2", "pyarrow"}
    assert "podreduce.cli.targets" not in imported  # which most other commands need


def test_every_reading_option_has_a_flag(podreduce):
    Path("t.txt").write_bytes(b'title\n"a\t\xff\n')
    Path("rows.py").write_text("import podreduce as mr\njob = mr.Job(lambda p, row: [(None, row)])")
    flags = r"--format csv --delimiter \t --quoting none --column-names x,y --no-header"
    podreduce(f"run rows.py -i t.txt -o out {flags} --skip-rows 1 --encoding-errors replace")
    assert podreduce("cat out").out == 'null\t{"x":"\\"a","y":"\ufffd"}\n'
    assert set(READING_OPTIONS) <= set(JobFlags.__annotations__)
    assert set(Input.model_fields) - set(READING_OPTIONS) == {
        "path",
        "paths_from",
        "text",
        "alias",
        "name",
        "near",
    }
