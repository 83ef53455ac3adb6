"""The dashboard, on a real job's pods and records.

The tests that take the store or a node away look at it too.
"""

import json
import os
import subprocess

import pytest

from tests.cluster.jobs import unique, word_count
from tests.cluster.watching import watching
from tests.support.cluster import kubectl
from tests.support.dashboard import log_link

pytestmark = pytest.mark.cluster


def test_a_job_is_followed_from_a_live_pod_through_a_retry_to_its_end(cluster, podreduce, tmp_path):
    failing_once = 'assert assignment()["attempt"], "only the first time"'
    job = cluster.submit("dashboard", code=word_count(failing_once), texts=["a b\n"], held="map-0")
    with watching(job) as showing:
        showing(f">{job.name}</a>", path="")
        showing("map-0, attempt 0: running")
        job.open_gate("map-0")
        assert "map-0| Traceback" in podreduce(f"logs {job.name} --follow").out
        html = showing("Succeeded", "attempt 1 (retry): succeeded", "Input <small>4 B")
        showing("Traceback", path=log_link(html))
    assert job.status["retries"] == 1
    assert "s3://podreduce/tests/" in podreduce("ls").out
    assert f"{job.spec['output']['path']}/part-00000" in podreduce("ls", job.name).out
    assert podreduce("get", job.name, tmp_path / "copy").status == 0
    assert (tmp_path / "copy/part-00000").read_text() == "a\t1\nb\t1\n"


def test_the_api_server_refuses_a_viewer_for_a_while(cluster, tmp_path, monkeypatch):
    job = cluster.submit("refused", suspend=True)
    account = cluster.create("ServiceAccount", unique("viewer"))
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "--minify", "-o", "json"))
    config["users"][0]["user"] = {"token": kubectl("create", "token", account).strip()}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    with watching(job) as showing:
        with monkeypatch.context() as patch:
            patch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
            showing('id="problem"', account)
        cluster.create(
            "RoleBinding",
            account,
            "rbac.authorization.k8s.io/v1",
            roleRef={"kind": "Role", "name": "podreduce-viewer"},
            subjects=[{"kind": "ServiceAccount", "name": account}],
        )
        showing("Suspended", "The store cannot be read")


def test_the_printed_address_opens_outside_the_clusters_network():
    if not (outside := os.getenv("PODREDUCE_DEV_OUTSIDE")):
        pytest.skip("this cluster has no network of its own")
    with subprocess.Popen(["podreduce", "dashboard"], stdout=subprocess.PIPE, text=True) as server:
        try:
            fetch = ["curl", "--silent", "--noproxy", "*", server.stdout.readline().strip()]
            command = ["nsenter", "--target", outside, "--net", *fetch]
            assert "Jobs</h1>" in subprocess.check_output(command, text=True, timeout=60)
        finally:
            server.terminate()
