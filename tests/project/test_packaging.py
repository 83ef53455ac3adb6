"""The files that ship the project agree with each other."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.cluster import CHART, ROOT, tool

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


@pytest.mark.parametrize(
    "path",
    [
        "pyproject.toml",
        "README.md",
        "operator/podreduce_operator/__main__.py",
        "worker-image/Dockerfile",
        "worker-image/README.md",
        "charts/podreduce/Chart.yaml",
        "crds/mapreducejobs.yaml",
        "tests/conftest.py",
    ],
)
def test_the_top_level_has_its_fixed_entries(path):
    assert (ROOT / path).is_file()


def test_the_chart_has_the_packages_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == PROJECT["version"]


@pytest.mark.parametrize("extra", [None, "operator", "dev"])
def test_every_dependency_is_pinned_within_its_range(extra):
    pins = dict(re.findall(r"^(\S+)==(\S+)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    listed = PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"]
    for requirement in map(Requirement, listed):
        if requirement.name not in ("podreduce", "pip"):  # a venv brings its own pip
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier


def test_a_release_builds_for_every_python_that_the_package_names():
    jobs = yaml.safe_load((ROOT / ".github/workflows/release.yaml").read_text())["jobs"]
    named = [classifier.split()[-1] for classifier in PROJECT["classifiers"]]
    assert jobs["images"]["strategy"]["matrix"]["python"] == named
    assert re.findall(r"cp3(\d+)-", str(jobs["wheels"])) == [each[2:] for each in named]


def test_the_workflows_pass_actionlint():
    workflows = sorted((ROOT / ".github/workflows").iterdir())
    done = subprocess.run([tool("actionlint"), *workflows], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


WITHOUT_HEADERS = """#!/bin/sh
for argument; do
  shift
  case $argument in -I*) ;; *) set -- "$@" "$argument" ;; esac
done
exec cc "$@"
"""


@pytest.mark.skipif(not find_spec("setuptools"), reason="needs setuptools")
@pytest.mark.parametrize("missing", ["compiler", "headers", "nothing"])
def test_a_build_says_what_to_install_only_if_something_is_missing(tmp_path, missing):
    shutil.copy(ROOT / "setup.py", tmp_path)
    (source := tmp_path / "src/podreduce/shuffle/native").mkdir(parents=True)
    (source / "broken.c").write_text("#error a fault of our own\n")
    compiler = tmp_path / "compiler"
    if missing == "headers":
        compiler.write_text(WITHOUT_HEADERS)
        compiler.chmod(0o755)
    done = subprocess.run(
        [sys.executable, "setup.py", "build_ext"],
        cwd=tmp_path,
        env=os.environ | {"CC": "cc" if missing == "nothing" else str(compiler)},
        capture_output=True,
        text=True,
    )
    assert done.returncode and "Traceback" not in done.stderr
    assert ("a fault of our own" in done.stderr) == (missing == "nothing")
    for advice in ("needs a C compiler", "apt install", "dnf install", "xcode-select --install"):
        assert (advice in done.stderr) == (missing != "nothing")
