"""The manual's samples run, and its links lead somewhere. tests/cluster runs the README's rest."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.readme import ROOT, blocks, readme_commands

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "worker-image/README.md"])


def shell(commands, folder):
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-e", "-c", commands],
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readmes_pipeline(tmp_path):
    (tmp_path / "clean.py").write_text(blocks("README.md", "python")[1])
    given = [("a", "x " * 50), ("b", "x " * 50), ("c", "short"), ("spam", "y " * 50)]
    pages = [{"site": site, "text": text} for site, text in given]
    (tmp_path / "crawl").mkdir()
    (tmp_path / "crawl/1.jsonl").write_text("\n".join(map(json.dumps, pages)))
    (tmp_path / "blocked.txt").write_text("spam\n")
    assert (
        json.loads(shell(readme_commands("# With") + "podreduce cat shards", tmp_path)) == pages[0]
    )


def test_the_readmes_laptop_commands(tmp_path):
    for name in ("docs", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    assert re.fullmatch(r"the\t\d+\n(\w+\t\d+\n){2}", shell(readme_commands("podreduce"), tmp_path))


def test_make_demo():
    assert re.search(
        r"^the\t\d+$",
        shell(f"make -s -o .venv/has-podreduce demo BIN={Path(sys.executable).parent}", ROOT),
        re.M,
    )


@pytest.mark.parametrize(
    ("page", "count"), [("jobs.md", 5), ("slow.md", 1), ("steps.md", 4), ("pipelines.md", 6)]
)
def test_the_guides_samples(page, count):
    samples = blocks(f"docs/{page}", "python")
    names = {"__name__": "guide"}
    for sample in samples:
        exec(sample, names)  # each asserts its own result
    assert sum("assert" in sample for sample in samples) == count


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (file or page)).read_text(), re.M)
        assert anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]


def test_the_architectures_modules_exist():
    table = (ROOT / "docs/architecture.md").read_text().partition("In `src/podreduce/`")[2]
    paths = re.findall(r"`(\w+/[\w/.]*)`", table.partition("\n\n")[0])
    assert paths and [path for path in paths if not (ROOT / "src/podreduce" / path).exists()] == []
