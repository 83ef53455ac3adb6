"""A name that starts with `_` is data, unless it is a known marker. Hidden data gets a note."""

import pytest

from podreduce.storage import Router
from tests.support.inline import run_inline

NAMES = "job = mr.Job(map=lambda path, value: [(path.split('/in/')[1], None)])"
MARKERS = [
    "_SUCCESS",
    "_temporary/0/a.json",
    ".a.json.crc",
    "._a.json",
    "__MACOSX/a.json",
    ".git/a.json",
]


@pytest.fixture
def read(root):
    def run(names, pattern="", **options):
        for name in names:
            Router().put(f"{root}/in/{name}", b"1")
        job = run_inline(NAMES, [{"path": f"{root}/in/{pattern}", **options}], f"{root}/out")
        return job.lines(), [note.replace(f"{root}/in/", "") for note in job.result().notes]

    return run


@pytest.mark.parametrize("pattern", ["", "**/*.json"])
def test_only_markers_are_passed_over_in_silence(read, pattern):
    data = ["_a9Xk2Lq.json", "_claim-form.json", "_drafts/b.json", "c.json"]
    assert read([*data, *MARKERS], pattern) == (data, [])


def test_a_package_has_its_init_files(read):
    assert read(["a/__init__.py", "a/b.py", "a/.env"], "**/*.py") == (
        ["a/__init__.py", "a/b.py"],
        [],
    )


@pytest.mark.parametrize("pattern", ["", "**/*.json"])
def test_hidden_files_and_folders_are_named_in_a_note(read, pattern):
    found = read(["a.json", ".b.json", ".old/c.json", ".old/d.json", "_logs/e.json"], pattern)
    assert found == (["a.json"], ["Left out as no data: .b.json, .old, _logs"])


def test_a_flag_or_a_file_of_another_kind_is_named_in_a_note(read):
    found = read(["part-0", "_READY", "_stats.json"])
    assert found == (["part-0"], ["Left out as no data: _READY, _stats.json"])
