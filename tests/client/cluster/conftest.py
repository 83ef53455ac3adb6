import pytest

from tests.client.cluster.fake_cluster import fake_cluster


@pytest.fixture(autouse=True)
def fake(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.chdir(tmp_path)
    with fake_cluster(tmp_path / ".kubeconfig", monkeypatch) as cluster:
        yield cluster


@pytest.fixture
def bucket(fake, s3, s3_server):
    """An empty S3 folder, in the store that the cluster's Secret describes."""
    fake.secret = {**s3_server.settings, "PODREDUCE_BUCKET": s3_server.bucket}
    return s3
