import pytest

from podreduce.client import Cluster
from podreduce.client.api import Unreachable
from podreduce.errors import JobError
from tests.client.fake_cluster import HANG_UP, refusal
from tests.support.loopback import Answer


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


def test_one_unreadable_job_does_not_hide_the_others(fake):
    fake.add("good")
    fake.add("newer")["status"] = {"checkpoint": {"version": 99}}
    assert [job.name for job in Cluster().jobs()] == ["good"]
    with pytest.raises(JobError, match="upgrade podreduce"):
        Cluster().job("newer")


def test_a_secret_cannot_name_files_on_this_machine(fake):
    fake.secret = {"AWS_ACCESS_KEY_ID": "key\n", "AWS_WEB_IDENTITY_TOKEN_FILE": "/etc/passwd"}
    assert Cluster().storage_settings("podreduce-storage") == {"AWS_ACCESS_KEY_ID": "key"}


def test_the_users_own_keys_serve_only_where_the_secret_has_none(fake, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "mine")
    fake.secret = {"AWS_REGION": "eu-west-1"}
    settings = Cluster().storage_settings("podreduce-storage")
    assert (settings["AWS_SESSION_TOKEN"], settings["AWS_REGION"]) == ("mine", "eu-west-1")
    assert Cluster().storage_settings("")["AWS_SESSION_TOKEN"] == "mine"
    fake.secret = {"AWS_ACCESS_KEY_ID": "theirs"}
    assert "AWS_SESSION_TOKEN" not in Cluster().storage_settings("podreduce-storage")


def test_a_refused_port_forward_is_said_at_once(fake):
    fake.secret = {"AWS_ACCESS_KEY_ID": "key", "PODREDUCE_STORE_POD": "system/store-0"}
    fake.fault = lambda request: "portforward" in request.path and refusal(403, "Forbidden")
    with pytest.raises(JobError, match=r"may not port-forward .* system/store-0"):
        Cluster().store_of("podreduce-storage")
