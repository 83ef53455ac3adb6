from pathlib import Path

import pytest

from tests.client.cluster.fake_cluster import fake_cluster

EXAMPLES = Path(__file__).parents[3] / "examples"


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
