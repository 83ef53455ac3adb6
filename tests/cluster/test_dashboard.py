"""The dashboard, on a real job's pods and records.

The tests that take the store or a node away look at it too.
"""

import json
import os
import subprocess

import pytest

from podreduce.cli.dashboard.site import open_site
from tests.cluster.jobs import GATE, unique, word_count
from tests.cluster.watching import watching
from tests.support.browser import open_browser
from tests.support.cluster import kubectl
from tests.support.dashboard import log_link, serving, texts
from tests.support.waiting import wait_for

pytestmark = pytest.mark.cluster


def test_a_job_is_followed_from_a_live_pod_through_a_retry_to_its_end(cluster, podreduce, tmp_path):
    failing_once = 'assert assignment()["attempt"], "only the first time"'
    job = cluster.submit("dashboard", code=word_count(failing_once), texts=["a b\n"], held="map-0")
    with watching(job) as showing:
        showing(f">{job.name}</a>", path="")
        showing("map-0, attempt 0: running", "1 of about 1 records", "in hold")
        assert "1 of about 1 records" in podreduce(f"status {job.name}").out
        assert "job.py:16 in hold" in podreduce(f"profile {job.name}").out
        job.open_gate("map-0")
        assert "map-0| Traceback" in podreduce(f"logs {job.name} --follow").out
        html = showing("Succeeded", "attempt 1 (retry): succeeded", "Input <small>4 B")
        showing("Traceback", path=log_link(html))
    assert job.status["retries"] == 1
    assert "s3://podreduce/tests/" in podreduce("ls").out
    assert f"{job.spec['output']['path']}/part-00000" in podreduce("ls", job.name).out
    assert podreduce("get", job.name, tmp_path / "copy").status == 0
    assert (tmp_path / "copy/part-00000").read_text() == "a\t1\nb\t1\n"


def test_a_cached_job_on_both_nodes_in_a_browser(cluster, podreduce):
    nodes = kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}").split()[:2]
    source = GATE + (
        "import podreduce as mr\n"
        "job = mr.Job(lambda _, line: [(word, 1) for word in line.split()], name='words')"
        ".then(lambda word, one: time.sleep(0.3) or [(word, one)], name='slow')"
    )
    steps = {
        step: {"nodeSelector": {"kubernetes.io/hostname": node}}
        for step, node in zip(("words", "slow"), (nodes[0], nodes[-1]), strict=True)
    }
    cache = {"path": f"s3://podreduce/tests/{unique('cache')}"}
    for lines in (["a b\n"], ["a b\n", "c d e\n"]):
        job = cluster.submit("both", code={"python": source}, texts=lines, cache=cache, steps=steps)
        job.wait(phase="Succeeded")
    with open_browser() as browser, serving(open_site(job.name, job.namespace, None)) as url:
        wait_for(lambda: browser.get(url) or texts(browser, "#graph tbody tr"), "the steps")
        rows = [row.split()[:8] for row in texts(browser, "#graph tbody tr")]
        assert rows == [
            ["words", "succeeded", "2", "5", "1", "of", "2", "tasks"],
            ["slow", "succeeded", "5", "5", "1", "of", "2", "tasks"],
        ]
        assert set(texts(browser, ".timeline > a")) == set(nodes)
        assert texts(browser, ".input h2")[0].startswith("Input 10 B · 4 B reused")
    assert "The slowest step is slow" in podreduce(f"profile {job.name}").out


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
