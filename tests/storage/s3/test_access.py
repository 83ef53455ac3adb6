"""Finding the store, proving who we are, and trusting its certificate."""

import select
import shutil
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import certifi
import pytest

from podreduce.storage import Router
from podreduce.storage.s3.settings import S3Settings
from tests.support.certificates import private_ca
from tests.support.faulty_proxy import FaultyProxy
from tests.support.loopback import Answer, serving
from tests.support.recorder import refusal

KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "hunter2"}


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
        ({**KEYS, "HTTPS_PROXY": "socks://id:hunter2@x"}, "HTTPS_PROXY is not a URL"),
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


@pytest.mark.parametrize(
    ("config", "variables", "endpoint"),
    [
        ("services = own\n[services own]\ns3 =\n  endpoint_url = http://own:1", {}, "http://own:1"),
        ("endpoint_url = http://all", {}, "http://all"),
        ("endpoint_url = http://all", {"AWS_ENDPOINT_URL": "http://set"}, "http://set"),
        (
            "endpoint_url = http://all\nignore_configured_endpoint_urls = true",
            {},
            "https://s3.us-east-1.amazonaws.com",
        ),
        ("region = eusc-de-east-1", {}, "https://s3.eusc-de-east-1.amazonaws.eu"),
        ("use_fips_endpoint = true", {}, "https://s3-fips.us-east-1.amazonaws.com"),
    ],
)
def test_a_profile_chooses_the_endpoint(tmp_path, config, variables, endpoint):
    (path := tmp_path / "config").write_text(f"[default]\n{config}\n")
    assert S3Settings({"AWS_CONFIG_FILE": str(path)} | variables).endpoint("s3") == endpoint


def test_a_missing_services_section_is_never_taken_for_amazon(tmp_path):
    (path := tmp_path / "config").write_text("[default]\nservices = own\n")
    assert '"own"' in refusal(S3Settings({"AWS_CONFIG_FILE": str(path)}).endpoint, "s3")


def test_variables_may_end_in_line_breaks(recorder):
    extra = {"AWS_ENDPOINT_URL": recorder.url, "AWS_REGION": "auto", "AWS_SESSION_TOKEN": "t"}
    Router({name: f"{value}\r\n" for name, value in (KEYS | extra).items()}).put("s3://b/a", b"")
    assert recorder.identity() == ("id", "auto", "t")


def test_profiles(recorder, tmp_path):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(
        "[default]\r\nregion = eu-west-1\r\n[profile work]\r\nregion = eu-west-2\r\n"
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
    (tmp_path / ".aws/credentials").write_text("aws_secret_access_key = hunter2\n")
    assert ".aws/credentials is not" in refusal(identity)


@pytest.fixture
def tls(s3_server, tmp_path):
    """Settings for SeaweedFS behind TLS, and the file of the certificate to trust."""
    context, ca = private_ca(tmp_path)
    with serving(FaultyProxy(s3_server.port).handle, context) as url:
        yield {**s3_server.settings, "AWS_ENDPOINT_URL": url}, ca


def test_a_private_ca_is_trusted_by_path_or_by_text(tls, s3):
    settings, ca = tls
    upload = Router({**settings, "AWS_CA_BUNDLE": str(ca)}).begin_upload(f"{s3}/a", "stamp")
    upload.write(b"hello")
    store = Router({**settings, "PODREDUCE_CA_PEM": f"\ufeff# Café CA\n{ca.read_text()}"})
    store.complete(upload.finish())
    assert store.get(f"{s3}/a") == b"hello"


def test_a_ca_bundle_is_loaded_once_until_it_changes(tls, s3, tmp_path, monkeypatch):
    settings, ca = tls
    (bundle := tmp_path / "bundle.pem").write_bytes(ca.read_bytes())
    settings = {**settings, "AWS_CA_BUNDLE": str(bundle)}
    Router(settings).warm_up(s3)
    with monkeypatch.context() as patch:
        patch.setattr(ssl.SSLContext, "load_verify_locations", None)
        assert list(Router(settings).list(s3)) == []
    shutil.copy(certifi.where(), bundle)
    assert "is not trusted" in refusal(Router(settings).list, s3)


def test_warming_up_sends_nothing_and_leaves_a_wrong_setting_to_the_first_request(recorder):
    Router(KEYS | {"AWS_ENDPOINT_URL": recorder.url}).warm_up("s3://b/a")
    assert not recorder.seen
    (store := Router(KEYS | {"AWS_ENDPOINT_URL": "no-scheme"})).warm_up("s3://b/a")
    assert "AWS_ENDPOINT_URL is 'no-scheme'" in refusal(store.get, "s3://b/a")


def test_an_untrusted_or_misnamed_certificate_fails_at_once(tls, s3):
    settings, ca = tls
    url = settings["AWS_ENDPOINT_URL"]
    assert f"{url} is not trusted" in refusal(Router(settings).list, s3)
    misnamed = {"AWS_ENDPOINT_URL": url.replace("127.0.0.1", "localhost"), "AWS_CA_BUNDLE": str(ca)}
    assert "mismatch" in refusal(Router(settings | misnamed).list, s3)


def test_https_to_a_plain_port_fails_at_once(s3_server, s3):
    settings = {**s3_server.settings, "AWS_ENDPOINT_URL": f"https://127.0.0.1:{s3_server.port}"}
    assert "does not speak TLS" in refusal(Router(settings).list, s3)


def test_https_goes_through_the_proxy_unless_it_is_excepted(tls, s3):
    settings, ca = tls
    tunnels = []

    class Tunnel(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            tunnels.append(self.headers["Proxy-Authorization"])
            with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as server:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {server: self.connection, self.connection: server}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        settings |= {
            "AWS_CA_BUNDLE": str(ca),
            "HTTPS_PROXY": f"me:p%40ss@127.0.0.1:{proxy.server_port}",
        }
        Router(settings).put(f"{s3}/a", b"x")
        assert Router(settings | {"NO_PROXY": "other,127.0.0.1"}).get(f"{s3}/a") == b"x"
        proxy.shutdown()
    assert tunnels == ["Basic bWU6cEBzcw=="]


def test_a_public_bucket_gets_no_credentials(recorder):
    public = {"PODREDUCE_PUBLIC_BUCKETS": "x, open", "PODREDUCE_PUBLIC_ENDPOINT_URL": recorder.url}
    Router(KEYS | public | {"AWS_SESSION_TOKEN": "t"}).get("s3://open/a")
    assert {"Authorization", "X-Amz-Security-Token"}.isdisjoint(recorder.seen[0].headers)


@pytest.mark.parametrize("variable", ["AWS_CA_BUNDLE", "SSL_CERT_FILE", "PODREDUCE_CA_PEM"])
def test_a_private_ca_also_serves_public_buckets_and_the_web(tmp_path, monkeypatch, variable):
    context, ca = private_ca(tmp_path)
    with serving(lambda request: Answer(200, b"x"), context) as url:
        monkeypatch.setenv("PODREDUCE_PUBLIC_BUCKETS", "open")
        monkeypatch.setenv("PODREDUCE_PUBLIC_ENDPOINT_URL", url)
        for file in ("s3://open/a", f"{url}/a"):
            assert "is not trusted" in refusal(Router().get, file)
        monkeypatch.setenv(variable, ca.read_text() if variable.endswith("PEM") else str(ca))
        assert Router().get("s3://open/a") == Router().get(f"{url}/a") == b"x"


def test_requester_pays_and_a_kms_key(recorder):
    options = {"PODREDUCE_REQUESTER_PAYS": "true", "PODREDUCE_KMS_KEY_ID": "key-1"}
    store = Router(KEYS | options | {"AWS_ENDPOINT_URL": recorder.url})
    store.put("s3://b/a", b"")
    store.get("s3://b/a")
    recorder.refusals.append(Answer(200, b"<InitiateMultipartUploadResult/>"))
    store.begin_upload("s3://b/a", "stamp")
    sent = [{name.lower(): value for name, value in each.headers.items()} for each in recorder.seen]
    assert [each["x-amz-request-payer"] for each in sent] == ["requester"] * 3
    keys = [each.get("x-amz-server-side-encryption-aws-kms-key-id") for each in sent]
    assert keys == ["key-1", None, "key-1"]
