"""Signing in through botocore, against services on loopback that answer as AWS documents."""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest
from botocore.credentials import Credentials, InstanceMetadataProvider

from podreduce.storage import Router
from tests.support.loopback import Answer, serving
from tests.support.recorder import refusal

ROLE = "arn:aws:iam::123456789012:role/jobs"
TOKEN = "eyJhunter2.token"


@pytest.fixture
def signed_in_as(recorder, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", recorder.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    stores = []

    def key(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        stores[:] = [Router()] if variables else stores or [Router()]
        stores[0].put("s3://b/a", b"")
        return recorder.identity()[0]

    return key


def expiry(seconds):
    return f"{datetime.fromtimestamp(time.time() + seconds, UTC):%FT%TZ}"


class TokenService:
    def __init__(self):
        self.forms, self.refusals, self.seconds = [], [], 3600

    def __call__(self, request):
        if self.refusals:
            return self.refusals.pop()
        self.forms.append(form := dict(parse_qsl(request.body.decode())))
        action = form["Action"]
        body = f"""<{action}Response><{action}Result><Credentials>
              <AccessKeyId>key{len(self.forms)}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
              <SessionToken>session</SessionToken><Expiration>{expiry(self.seconds)}</Expiration>
            </Credentials></{action}Result></{action}Response>"""
        return Answer(200, body.encode())


@pytest.fixture
def sts(tmp_path, monkeypatch):
    sts = TokenService()
    sts.token = tmp_path / "token"
    sts.token.write_text(TOKEN)
    sts.identity = {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": sts.token}
    with serving(sts) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", url)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        yield sts


def invalid_token():
    error = f"<Error><Code>InvalidIdentityToken</Code><Message>Bad: {TOKEN}</Message></Error>"
    return Answer(400, f"<ErrorResponse>{error}</ErrorResponse>".encode())


def test_a_web_identity_is_kept_and_then_renewed_with_the_new_token(sts, signed_in_as, recorder):
    assert signed_in_as(**sts.identity) == signed_in_as() == "key1"
    sts.token.write_text("rotated")
    recorder.refusals.append(Answer(400, b"<Error><Code>ExpiredToken</Code></Error>"))
    sts.seconds = 30  # so soon that the next request renews it
    assert (signed_in_as(), signed_in_as()) == ("key2", "key3")
    assert [form["WebIdentityToken"] for form in sts.forms] == [TOKEN, "rotated", "rotated"]


def test_a_token_that_is_refused_now_and_then_is_sent_again(sts, signed_in_as):
    sts.refusals += [invalid_token(), Answer(503), invalid_token()]
    assert signed_in_as(**sts.identity) == "key1"


def test_a_lasting_refusal_is_explained_without_the_token(sts, signed_in_as):
    sts.refusals += [invalid_token()] * 9
    assert "InvalidIdentityToken" in refusal(lambda: signed_in_as(**sts.identity))
    sts.token.unlink()
    assert "No such file" in refusal(lambda: signed_in_as(**sts.identity))


def test_eks_pod_identity(signed_in_as, tmp_path):
    def agent(request):
        keys = {"AccessKeyId": request.headers["Authorization"], "SecretAccessKey": "s"}
        return Answer(200, json.dumps(keys | {"Token": "t", "Expiration": expiry(3600)}).encode())

    (token := tmp_path / "token").write_text("pod")
    with serving(agent) as url:
        pod = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{url}/v1/credentials"}
        assert signed_in_as(AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token, **pod) == "pod"


def test_profiles_with_a_program_a_role_or_sso(sts, signed_in_as, tmp_path):
    keys = {"Version": 1, "AccessKeyId": "program", "SecretAccessKey": "s"}
    (tmp_path / "keys.py").write_text(f"print({json.dumps(keys)!r})")
    (config := tmp_path / "config").write_text(
        f"[profile program]\ncredential_process = {sys.executable} {tmp_path}/keys.py\n"
        f"[profile role]\nrole_arn = {ROLE}\nsource_profile = program\n"
        "[profile sso]\nsso_start_url = https://x.invalid\nsso_region = us-east-1\n"
        "sso_account_id = 1\nsso_role_name = r\n"
    )
    assert signed_in_as(AWS_CONFIG_FILE=config, AWS_PROFILE="program") == "program"
    assert signed_in_as(AWS_PROFILE="role") == "key1"
    assert "SSO Token" in refusal(lambda: signed_in_as(AWS_PROFILE="sso"))


def test_the_nodes_metadata_service_is_asked_only_when_told(signed_in_as, monkeypatch):
    monkeypatch.setattr(InstanceMetadataProvider, "load", lambda self: Credentials("node", "s"))
    assert "no credentials" in refusal(signed_in_as)
    assert signed_in_as(PODREDUCE_METADATA_CREDENTIALS="true") == "node"


def test_plain_keys_import_no_botocore(s3):
    code = f"import sys, podreduce.storage as s; s.Router().stat('{s3}/a'); print(*sys.modules)"
    assert "botocore" not in subprocess.check_output([sys.executable, "-c", code], text=True)


def run_with_profile(tmp_path, s3_server, s3, profile, typed):
    """A run of several attempts, with no terminal, so that a prompt reads standard input."""
    (tmp_path / "config").write_text(profile)
    (tmp_path / "job.py").write_text("import podreduce as mr\njob = mr.Job(reduce=max)")
    Router(s3_server.settings).put(f"{s3}/in", b"a\n")
    variables = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    variables |= {"AWS_CONFIG_FILE": "config", "AWS_PROFILE": "work"}
    variables["AWS_ENDPOINT_URL_S3"] = s3_server.settings["AWS_ENDPOINT_URL"]
    command = [sys.executable, "-m", "podreduce", "run", "job.py", f"-i{s3}/in", f"-o{s3}/out"]
    options = {"capture_output": True, "text": True, "start_new_session": True}
    return subprocess.run(command, cwd=tmp_path, env=variables, input=typed, **options)


def test_a_run_starts_a_credential_process_once(tmp_path, s3_server, s3):
    names = {"AccessKeyId": "AWS_ACCESS_KEY_ID", "SecretAccessKey": "AWS_SECRET_ACCESS_KEY"}
    keys = {name: s3_server.settings[variable] for name, variable in names.items()}
    (tmp_path / "keys").write_text(json.dumps({"Version": 1, **keys}))
    process = f"sh -c 'echo >>{tmp_path}/calls; cat {tmp_path}/keys'"
    profile = f"[profile work]\ncredential_process = {process}"
    ran = run_with_profile(tmp_path, s3_server, s3, profile, "")
    assert (ran.returncode, (tmp_path / "calls").read_text()) == (0, "\n"), ran.stderr


@pytest.mark.parametrize("typed", ["123456\n", ""])
def test_a_run_asks_for_an_mfa_code_once_or_says_why_it_cannot(tmp_path, s3_server, s3, sts, typed):
    profile = f"""
[profile own]
aws_access_key_id = a
aws_secret_access_key = s
[profile work]
source_profile = own
role_arn = {ROLE}
mfa_serial = arn:aws:iam::123456789012:mfa/me
"""
    said = run_with_profile(tmp_path, s3_server, s3, profile, typed).stderr
    assert [form["TokenCode"] for form in sts.forms] == typed.split()
    assert ("needs an MFA code" in said) == (not typed) and "EOFError" not in said
