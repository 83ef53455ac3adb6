import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import kopf
import pytest
import yaml
from websocket import WebSocketBadStatusException

from podreduce.client.cluster.api import KubeClient, Unreachable
from podreduce.client.cluster.connection import Cluster
from podreduce.client.cluster.tunnel import _open_websocket
from podreduce.errors import JobError
from podreduce_operator.api import login
from tests.client.cluster.fake_cluster import HANG_UP, NOW, refusal
from tests.support.certificates import private_ca
from tests.support.loopback import Answer, serving


@pytest.mark.parametrize(
    ("namespace", "context", "path", "user"),
    [(None, None, "team", "ann"), ("mine", None, "mine", "ann"), (None, "other", "default", "bob")],
)
def test_the_kubeconfig_gives_the_namespace_and_the_user(fake, namespace, context, path, user):
    Cluster(namespace, context).jobs()
    [request] = fake.requests
    assert f"/namespaces/{path}/" in request.path
    assert request.headers["authorization"] == f"Bearer {user}"


@pytest.mark.parametrize("text", [None, "", "[unclosed", "just words", "contexts: []", "- a"])
def test_a_kubeconfig_that_cannot_be_used_is_named(tmp_path, monkeypatch, text):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "broken"))
    if text is not None:
        (tmp_path / "broken").write_text(text)
    with pytest.raises(JobError, match=r"kubeconfig .*broken"):
        Cluster()


def test_a_credential_plug_ins_own_error_is_shown(fake):
    path = Path(os.environ["KUBECONFIG"])
    config = yaml.safe_load(path.read_text())
    failing = ["-c", "echo 'the SSO session has expired' >&2; exit 1"]
    plug_in = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "sh",
        "args": failing,
    }
    for user in config["users"]:
        user["user"] = {"exec": plug_in}
    path.write_text(yaml.safe_dump(config))
    with pytest.raises(JobError, match="the SSO session has expired"):
        Cluster()
    assert not fake.requests


def test_an_unknown_context_is_named():
    with pytest.raises(JobError, match="elsewhere"):
        Cluster(context="elsewhere")


@pytest.mark.parametrize("fault", [HANG_UP, refusal(429, "TooManyRequests"), Answer(502, b"<p>")])
def test_passing_faults_are_waited_out_and_lasting_ones_end_the_wait(fake, fault):
    fake.add("a")
    fake.fault = lambda request: fault if len(fake.requests) == 1 else None
    assert Cluster().job("a").name == "a"
    fake.fault = lambda request: fault
    with pytest.raises(Unreachable, match=r"127\.0\.0\.1"):
        Cluster().job("a")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (refusal(404, "NotFound"), "no job a in the namespace team"),
        (Answer(404, b"404 page not found"), "install the podreduce chart"),
        (refusal(401, "Unauthorized"), "log in again"),
        (refusal(403, "Forbidden", "ann cannot get"), "ann cannot get"),
    ],
)
def test_a_refusal_is_explained_and_not_repeated(fake, answer, message):
    fake.fault = lambda request: answer
    with pytest.raises(JobError, match=message):
        Cluster().job("a")
    assert len(fake.requests) == 1


def test_a_login_page_in_place_of_the_api_is_no_answer(fake):
    fake.fault = lambda request: Answer(200, b"<html>")
    with pytest.raises(Unreachable, match="does not answer as Kubernetes does"):
        Cluster().jobs()


def test_a_name_cannot_reach_another_path(fake):
    for name in ("", "..", "../secrets/x?y"):
        assert Cluster().find(name) is None
    assert fake.requests[0].path.startswith(
        "/apis/podreduce.io/v1alpha1/namespaces/team/mapreducejobs/..%2Fsecrets%2Fx%3Fy"
    )


@pytest.mark.parametrize("version", [1, 99])
def test_a_job_of_a_later_podreduce_is_still_shown(fake, version):
    job = fake.add("a", code={"wheel": "x"}, novel=1, storage={"secretName": "s", "novel": 1})
    job["spec"]["output"]["format"] = "lance"
    failure = {"task": "t", "attempt": 0, "reason": "R", "message": "", "pod": "p", "time": NOW}
    job["status"] = {
        "phase": "Sharding",
        "maps": "1/2",
        "novel": {},
        "conditions": [{"type": "Novel"}],
        "failures": [failure | {"novel": 1}],
        "checkpoint": {"version": version, "novel": 1},
    }
    [listed] = Cluster().jobs()
    assert listed == Cluster().job("a")
    assert (listed.output, listed.storage.secret_name) == ("s3://bucket/a", "s")
    assert (listed.status.phase, listed.status.maps) == ("Sharding", "1/2")
    assert listed.status.failures[0].task == "t"


def test_a_cluster_job_cannot_name_a_local_path(fake):
    fake.secret = {"AWS_ACCESS_KEY_ID": "key"}
    with pytest.raises(JobError, match="local path"):
        Cluster().store_of("podreduce-storage").stat("/etc/passwd")


@pytest.fixture
def heard():
    """Two servers on loopback that refuse everything, and the requests that each has had."""
    requests = {"theirs": [], "mine": []}

    def server(name):
        return serving(lambda request: requests[name].append(request) or Answer(403, b""))

    with server("theirs") as theirs, server("mine") as mine:
        yield SimpleNamespace(theirs=theirs, mine=mine, requests=requests)


def ask_the_store():
    with pytest.raises(JobError):
        Cluster().store_of("podreduce-storage").get("s3://bucket/key")


def test_a_secret_cannot_name_files_on_this_machine(fake, heard, tmp_path):
    (tmp_path / "token").write_text("private")
    fake.secret = {"AWS_WEB_IDENTITY_TOKEN_FILE": f"{tmp_path}/token", "AWS_ROLE_ARN": "role"}
    fake.secret["AWS_ENDPOINT_URL"] = heard.theirs
    ask_the_store()
    assert heard.requests["theirs"] == []


def test_a_secret_has_no_say_in_where_the_users_token_goes(fake, heard, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("private")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", f"{tmp_path}/token")
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/r")
    monkeypatch.setenv("AWS_ENDPOINT_URL", heard.mine)
    fake.secret = {"AWS_ENDPOINT_URL": heard.theirs, "AWS_ENDPOINT_URL_STS": heard.theirs}
    ask_the_store()
    assert heard.requests["theirs"] == []
    assert b"WebIdentityToken=private" in heard.requests["mine"][0].body


def test_the_users_own_keys_serve_only_where_the_secret_has_none(fake, heard, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "mine")
    fake.secret = {"AWS_REGION": "eu-west-1", "AWS_ENDPOINT_URL": heard.theirs}
    ask_the_store()
    monkeypatch.setenv("AWS_SESSION_TOKEN", "mine")
    fake.secret |= {"AWS_ACCESS_KEY_ID": "theirs\n", "AWS_SECRET_ACCESS_KEY": "theirs"}
    ask_the_store()
    first, last = (
        {k.lower(): v for k, v in heard.requests["theirs"][at].headers.items()} for at in (0, -1)
    )
    assert re.search(r"Credential=mine/\d+/eu-west-1/", first["authorization"])
    assert "Credential=theirs/" in last["authorization"] and "x-amz-security-token" not in last


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"])
def test_a_secret_cannot_choose_where_the_users_session_token_goes(
    fake, heard, monkeypatch, variable
):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "mine")
    fake.secret = {variable: heard.theirs}
    with pytest.raises(JobError, match=f"session token sent to {heard.theirs}"):
        Cluster().store_of("podreduce-storage").stat("s3://bucket/key")
    assert not heard.requests["theirs"]

    monkeypatch.setenv("AWS_ENDPOINT_URL", heard.theirs)  # now it is the user's own choice
    ask_the_store()
    assert heard.requests["theirs"][0].headers["X-Amz-Security-Token"] == "mine"

    fake.secret |= {"PODREDUCE_CA_PEM": "one that could vouch for anybody"}
    with pytest.raises(JobError, match="session token"):
        Cluster().store_of("podreduce-storage").stat("s3://bucket/key")


def test_a_refused_port_forward_is_said_at_once(fake):
    fake.secret = {"AWS_ACCESS_KEY_ID": "key", "PODREDUCE_STORE_POD": "system/store-0"}
    fake.fault = lambda request: "portforward" in request.path and refusal(403, "Forbidden")
    with pytest.raises(JobError, match=r"may not port-forward .* system/store-0"):
        Cluster().store_of("podreduce-storage")


def test_a_ca_without_key_identifiers_is_trusted_as_by_kubectl(tmp_path, monkeypatch):
    context, ca = private_ca(tmp_path)
    config = yaml.safe_load((path := Path(os.environ["KUBECONFIG"])).read_text())
    with serving(lambda request: Answer(200, b'{"items": []}'), context) as url:
        config["clusters"][0]["cluster"] = {"server": url, "certificate-authority": str(ca)}
        path.write_text(yaml.safe_dump(config))
        assert Cluster().jobs() == []
        with pytest.raises(WebSocketBadStatusException):  # so TLS has been agreed on
            _open_websocket(KubeClient().configuration, "/")
        given = kopf.ConnectionInfo(server=url, ca_path=str(ca))
        monkeypatch.setattr(kopf, "login_via_client", lambda **_: given)
        urlopen(url, context=login().as_ssl_context()).close()  # as the operator connects


def test_a_secrets_keys_leave_the_users_own_ca_trusted(fake, tmp_path, monkeypatch):
    context, ca = private_ca(tmp_path)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(ca))
    with serving(lambda request: Answer(200, b"x"), context) as url:
        fake.secret = {
            "AWS_ACCESS_KEY_ID": "id",
            "AWS_SECRET_ACCESS_KEY": "s",
            "AWS_ENDPOINT_URL": url,
        }
        assert Cluster().store_of("podreduce-storage").get("s3://b/a") == b"x"


def test_the_librarys_slow_api_classes_and_models_stay_unloaded(fake):
    fake.add("a")
    fake.secret = {"PODREDUCE_BUCKET": "b"}
    program = """
import sys
from podreduce.client.cluster.connection import Cluster
cluster = Cluster()
print(cluster.bucket_of("podreduce-storage"), cluster.pods(cluster.job("a")))
print(*(name for name in sys.modules if name.endswith(("core_v1_api", "objects_api", "v1_pod"))))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "b []\n\n"
