"""Finding the store, proving who we are, and trusting its certificate."""

import shutil
import ssl
import subprocess
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest
from minio.credentials import Credentials

from podreduce.errors import JobError
from podreduce.store import Router
from podreduce.store.s3.settings import S3Settings
from tests.support.faulty_proxy import FaultyProxy
from tests.support.layers import unavailable
from tests.support.loopback import Answer, serving

KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "hunter2"}
ROLE = "arn:aws:iam::123456789012:role/jobs"


class Recorder:
    """Stands in for S3, where only the requests matter."""

    def __init__(self):
        self.seen, self.refusals = [], []

    def __call__(self, request):
        self.seen.append(request)
        return self.refusals.pop() if self.refusals else Answer()

    def identity(self):
        """The last request's key, region and session token."""
        headers = self.seen[-1].headers
        key, _, region, *_ = headers["Authorization"].partition("Credential=")[2].split("/")
        return key, region, headers.get("X-Amz-Security-Token")


@pytest.fixture
def recorder():
    recorder = Recorder()
    with serving(recorder) as recorder.url:
        yield recorder


def refusal(call, *arguments):
    with pytest.raises(JobError) as caught:
        call(*arguments)
    assert caught.value.reason == "StorageError"
    assert "hunter2" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_a_wrong_key_fails_at_once_and_is_named(s3_server, s3, variable):
    store = Router({**s3_server.settings, variable: "hunter2"})
    for call in (store.stat, store.get, store.list, lambda url: store.put(url, bytes(1 << 20))):
        message = refusal(call, f"{s3}/a")
        assert s3_server.settings["AWS_ENDPOINT_URL"] in message
        assert f"check {variable}" in message


def test_a_missing_bucket_is_not_taken_for_a_missing_object(s3_server):
    store = Router(s3_server.settings)
    for call in (store.stat, store.get, store.list):
        assert "s3://absent/a: NoSuchBucket" in refusal(call, "s3://absent/a")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL"),
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "AWS_ACCESS_KEY_ID is not set"),
        ({**KEYS, "AWS_SESSION_TOKEN": "hunter2\nx"}, "AWS_SESSION_TOKEN holds a line break"),
        ({**KEYS, "AWS_ENDPOINT_URL": "localhost:9000"}, "write http:// or https://"),
        ({**KEYS, "AWS_ENDPOINT_URL": "http://localhost/bucket"}, "with no path"),
        ({**KEYS, "AWS_ENDPOINT_URL": "http://localhost:port"}, "AWS_ENDPOINT_URL is"),
        ({**KEYS, "AWS_ENDPOINT_URL": "http://id:hunter2@localhost"}, "must not hold"),
        ({**KEYS, "AWS_REGION": "US East (Ohio)"}, "AWS_REGION is"),
        ({**KEYS, "AWS_CA_BUNDLE": "/absent.pem"}, "/absent.pem: No such file"),
        ({**KEYS, "PODREDUCE_CA_PEM": "/a/path.pem"}, "does not hold a PEM certificate"),
        ({"AWS_PROFILE": "work"}, "no such profile"),
        ({"AWS_WEB_IDENTITY_TOKEN_FILE": "/token"}, "AWS_ROLE_ARN is not"),
    ],
)
def test_bad_settings_are_explained(settings, expected):
    store = Router(settings, on_activity=lambda: pytest.fail("no request may be sent"))
    assert expected in refusal(store.stat, "s3://b/a")


def test_which_endpoint_is_chosen():
    assert S3Settings({}).endpoint("s3") == "https://s3.us-east-1.amazonaws.com"
    china = S3Settings({"AWS_DEFAULT_REGION": "cn-north-1", "AWS_ENDPOINT_URL": ""})
    assert china.endpoint("sts") == "https://sts.cn-north-1.amazonaws.com.cn"
    both = S3Settings({"AWS_ENDPOINT_URL": "http://all/", "AWS_ENDPOINT_URL_S3": "http://s3:1"})
    assert (both.endpoint("s3"), both.endpoint("sts")) == ("http://s3:1", "http://all")


def test_variables_may_end_in_line_breaks(recorder):
    extra = {"AWS_ENDPOINT_URL": recorder.url, "AWS_REGION": "auto", "AWS_SESSION_TOKEN": "t"}
    Router({name: f"{value}\r\n" for name, value in (KEYS | extra).items()}).put("s3://b/a", b"")
    assert recorder.identity() == ("id", "auto", "t")


def test_profiles(recorder, tmp_path):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(
        "\ufeff[default]\r\nregion = eu-west-1\r\n[profile work]\r\nregion = eu-west-2\r\n"
        "[profile sso]\r\nsso_session = company\r\n"
    )
    (tmp_path / ".aws/credentials").write_text(
        "[default]\naws_access_key_id = home\naws_secret_access_key = 100%\n"
        "[work]\naws_access_key_id=work\naws_secret_access_key=s\naws_session_token=t\n"
    )

    def identity(**settings):
        store = Router({"HOME": str(tmp_path), "AWS_ENDPOINT_URL": recorder.url, **settings})
        store.put("s3://b/a", b"")
        return recorder.identity()

    assert identity() == ("home", "eu-west-1", None)
    assert identity(AWS_PROFILE="work") == ("work", "eu-west-2", "t")
    assert identity(AWS_PROFILE="work", AWS_REGION="auto", **KEYS) == ("id", "auto", None)
    assert "export-credentials" in refusal(lambda: identity(AWS_PROFILE="sso"))
    (tmp_path / ".aws/credentials").write_text("aws_secret_access_key = hunter2\n")
    assert ".aws/credentials is not" in refusal(identity)


def test_the_metadata_service_is_asked_only_when_told(recorder, monkeypatch):
    class StandIn:
        def __init__(self, http_client):
            self.retrieve = lambda: Credentials("node", "secret")

    monkeypatch.setattr("podreduce.store.s3.credentials.IamAwsProvider", StandIn)
    settings = {"AWS_ENDPOINT_URL": recorder.url}
    assert "no credentials" in refusal(Router(settings).stat, "s3://b/a")
    Router({**settings, "PODREDUCE_METADATA_CREDENTIALS": "true"}).put("s3://b/a", b"")
    assert recorder.identity()[0] == "node"


class TokenService:
    def __init__(self):
        self.forms, self.refusals = [], []

    def __call__(self, request):
        if self.refusals:
            return self.refusals.pop()
        self.forms.append(dict(parse_qsl(request.body.decode())))
        expiry = datetime.fromtimestamp(time.time() + 3600, UTC)
        body = f"""
            <AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
            <AssumeRoleWithWebIdentityResult><Credentials>
              <AccessKeyId>key{len(self.forms)}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
              <SessionToken>session</SessionToken><Expiration>{expiry:%FT%TZ}</Expiration>
            </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"""
        return Answer(200, body.encode())


@pytest.fixture
def sts(recorder, tmp_path):
    sts = TokenService()
    sts.token = tmp_path / "token"
    sts.token.write_text("hunter2\n")
    with serving(sts) as sts.url:
        settings = {
            "AWS_ENDPOINT_URL": recorder.url,
            "AWS_ENDPOINT_URL_STS": sts.url,
            "AWS_ROLE_ARN": ROLE,
            "AWS_WEB_IDENTITY_TOKEN_FILE": str(sts.token),
        }
        sts.store = Router(settings)
        yield sts


def test_a_web_identity_is_kept_then_renewed_with_the_new_token(sts, recorder, monkeypatch):
    sts.refusals.append(Answer(503))
    sts.store.put("s3://b/a", b"")
    sts.token.write_text("rotated")
    sts.store.put("s3://b/a", b"")
    assert recorder.identity() == ("key1", "us-east-1", "session")
    monkeypatch.setattr("podreduce.store.s3.credentials.time", lambda: time.time() + 3400)
    sts.store.put("s3://b/a", b"")
    assert recorder.identity()[0] == "key2"
    sent = [(form["RoleArn"], form["WebIdentityToken"]) for form in sts.forms]
    assert sent == [(ROLE, "hunter2"), (ROLE, "rotated")]


def test_keys_that_expire_early_are_renewed(sts, recorder):
    recorder.refusals.append(Answer(400, b"<Error><Code>ExpiredToken</Code></Error>"))
    sts.store.put("s3://b/a", b"")
    assert recorder.identity()[0] == "key2"


def test_a_refused_web_identity_is_explained_without_its_token(sts):
    error = "<Error><Code>InvalidIdentityToken</Code><Message>Bad: hunter2</Message></Error>"
    sts.refusals.append(Answer(400, f"<ErrorResponse>{error}</ErrorResponse>".encode()))
    message = refusal(sts.store.stat, "s3://b/a")
    assert f"{sts.url} refused the role {ROLE}: InvalidIdentityToken" in message
    sts.token.unlink()
    assert f"{sts.token}: No such file" in refusal(sts.store.stat, "s3://b/a")


@pytest.fixture
def tls(s3_server, tmp_path):
    """S3Settings for SeaweedFS behind TLS, and the file of the certificate to trust."""
    if not shutil.which("openssl"):
        unavailable("openssl is not on PATH")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=tests -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with serving(FaultyProxy(s3_server.port).handle, context) as url:
        yield {**s3_server.settings, "AWS_ENDPOINT_URL": url}, tmp_path / "ca.pem"


def test_a_private_ca_is_trusted_by_path_or_by_text(tls, s3):
    settings, ca = tls
    upload = Router({**settings, "AWS_CA_BUNDLE": str(ca)}).begin_upload(f"{s3}/a", "stamp")
    upload.write(b"hello")
    store = Router({**settings, "PODREDUCE_CA_PEM": f"\ufeff# Café CA\n{ca.read_text()}"})
    store.complete(upload.finish())
    assert store.get(f"{s3}/a") == b"hello"


def test_an_untrusted_or_misnamed_certificate_fails_at_once(tls, s3):
    settings, ca = tls
    url = settings["AWS_ENDPOINT_URL"]
    assert f"{url} is not trusted" in refusal(Router(settings).list, s3)
    misnamed = {"AWS_ENDPOINT_URL": url.replace("127.0.0.1", "localhost"), "AWS_CA_BUNDLE": str(ca)}
    assert "mismatch" in refusal(Router(settings | misnamed).list, s3)


def test_https_to_a_plain_port_fails_at_once(s3_server, s3):
    settings = {**s3_server.settings, "AWS_ENDPOINT_URL": f"https://127.0.0.1:{s3_server.port}"}
    assert "does not speak TLS" in refusal(Router(settings).list, s3)
