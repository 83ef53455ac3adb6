import gc
import os
import sys
import uuid
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from podreduce.cli import main
from podreduce.common import tracer
from podreduce.io.outputs import lease
from podreduce.worker.journal import journal
from tests.support.waiting import SkippingClock

settings.register_profile(
    "podreduce",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("podreduce")


def _start_again_with_the_tracer():
    """Many tests run tasks in this process, and the tracer can be loaded only as it starts."""
    if "PODREDUCE_TEST_PRELOAD" not in os.environ and (preloading := tracer.preloading()):
        before = {"PODREDUCE_TEST_PRELOAD": os.getenv("LD_PRELOAD", "")}
        os.execve(sys.executable, sys.orig_argv, os.environ | preloading | before)


def pytest_configure(config):
    """Hide the developer's own storage from every test, and from the processes they start."""
    _start_again_with_the_tracer()
    if hasattr(config, "workerinput") or not config.getoption("numprocesses", None):
        # The commands that tests start must load the tracer by themselves.
        os.environ["LD_PRELOAD"] = os.getenv("PODREDUCE_TEST_PRELOAD", "")
    for name in list(os.environ):
        if name.startswith(
            ("AWS_", "HF_TOKEN", "PODREDUCE_CA_PEM", "PODREDUCE_METADATA_CREDENTIALS")
        ):
            del os.environ[name]
    os.environ["AWS_CONFIG_FILE"] = os.devnull
    os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ["HF_ENDPOINT"] = "http://127.0.0.1:9"


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    """Where local runs that left nothing else are remembered, and their packages are kept."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    tools = os.getenv("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    os.environ.setdefault("PODREDUCE_DEV_CACHE", f"{tools}/podreduce")
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """No test cuts the power. The processes that tests start still sync."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)  # which also fails on a closed file
        yield


@pytest.fixture(autouse=True)
def _no_journal_by_chance(request, monkeypatch):
    """A busy machine makes any call slow now and then, which would change files and counters."""
    if not {"journal", "sharing"} & set(request.path.parts):
        monkeypatch.setattr(journal, "SLOW_SECONDS", 1)


def _is_a_repeat(item):
    """Whether only `make compat` runs it. Unless marked otherwise, that includes crashes on S3."""
    given = item.callspec.params if hasattr(item, "callspec") else {}
    if item.get_closest_marker("repeat"):
        return True
    if cases := [marker.kwargs for marker in item.iter_markers("repeat_except")]:
        return not any(all(given[name] == case[name] for name in case) for case in cases)
    return given.get("root") == "s3" and "after" in given


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if _is_a_repeat(item):
            item.add_marker(pytest.mark.repeat)
        if "s3_server" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.store)
    if "PODREDUCE_TEST_REPEATS" not in os.environ:  # `make compat` sets it
        items[:] = [item for item in items if not item.get_closest_marker("repeat")]


def pytest_collection_finish():
    """Keeps the garbage collector from searching every test and module again in each job."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """A server of this test process's own. `make compat` chooses others than SeaweedFS."""
    from tests.support.s3_servers import SERVERS

    name = os.environ.get("PODREDUCE_TEST_S3", "seaweedfs")
    with SERVERS[name](tmp_path_factory.mktemp(name)) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The URL of an empty S3 folder, with the variables that reach it set."""
    for name, value in s3_server.settings.items():
        monkeypatch.setenv(name, value)
    return f"s3://{s3_server.bucket}/{uuid.uuid4().hex}"


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.store)])
def root(request, tmp_path):
    """An empty folder in each kind of store."""
    if request.param == "s3":
        return request.getfixturevalue("s3")
    (tmp_path / "root").mkdir()
    return str(tmp_path / "root")


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(lease, "time", SkippingClock())
    return lease.time


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def podreduce(monkeypatch, capfd):
    """Runs the command in this process. The first argument is split at spaces."""

    def call(words, *more):
        monkeypatch.setattr(sys, "argv", ["podreduce", *words.split(), *map(str, more)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capfd.readouterr())

    return call
