"""The fork server that `job.run` starts ahead of its own imports."""

import os
from pathlib import Path

import psutil
import pytest

import podreduce as mr
from podreduce.client.local import launching


def variable(path, line):
    yield line, os.environ["GREETING"]


@pytest.fixture
def servers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("a\n")
    started, start = [], launching._start
    monkeypatch.setattr(launching, "_start", lambda *a: started.append(start(*a)) or started[-1])
    return started


def test_a_refused_call_ends_its_server_and_the_next_call_has_a_new_one(servers, monkeypatch):
    monkeypatch.setenv("GREETING", "old")
    with pytest.raises(mr.JobFailed, match="reducers"):
        mr.Job(variable).run("in.txt", "out", reducers=-1)
    assert [psutil.pid_exists(server.pid) for server in servers] == [False]

    monkeypatch.setenv("GREETING", "new")
    assert mr.Job(variable).preview("in.txt") == [("a", "new")]
    assert len(servers) == 2
