import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from podreduce.cli import main
from tests.client.fake_cluster import fake_cluster

EXAMPLES = Path(__file__).parents[2] / "examples"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_job_and_no_cluster(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / ".kubeconfig"))
    monkeypatch.chdir(tmp_path)
    for name in ("wordcount.py", "wordcount-job.yaml"):
        Path(name).write_bytes((EXAMPLES / name).read_bytes())
    Path("in.txt").write_text("to be or\nnot to be\n")


@pytest.fixture
def fake(tmp_path, monkeypatch):
    with fake_cluster(tmp_path / ".kubeconfig", monkeypatch) as cluster:
        yield cluster


@pytest.fixture
def podreduce(monkeypatch, capfd):
    """Runs the command in this process. The first argument is split at spaces."""

    def call(words, *more):
        monkeypatch.setattr(sys, "argv", ["podreduce", *words.split(), *map(str, more)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capfd.readouterr())

    return call
