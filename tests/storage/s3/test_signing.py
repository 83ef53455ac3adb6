"""Our use of minio's inner modules, pinned against minio's own client."""

import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import minio
import pytest
import urllib3

from podreduce.storage.s3.credentials import Credentials
from podreduce.storage.s3.signing import Request, Signer

ENDPOINTS = [
    "http://store:8333",
    "http://store:80",
    "https://account.r2.cloudflarestorage.com",
    "https://s3.amazonaws.com",
    "https://s3.dualstack.us-east-2.amazonaws.com",
    "https://s3.cn-north-1.amazonaws.com.cn",
]
REQUESTS = [
    Request("GET", "bucket", "a b/../ü+%~?#", {}, {"Range": "bytes=1-"}, None),
    Request("GET", "with.dots", "", {"prefix": "a/ b=", "list-type": "2"}, {}, None),
    Request("PUT", "bucket", "empty", {}, {"x-amz-meta-stamp": " two  spaces"}, b""),
    Request("PUT", "bucket", "part", {"uploadId": "a+b", "partNumber": "1"}, {}, b"data"),
    Request("POST", "bucket", "", {"delete": ""}, {"Content-MD5": "given"}, b"<Delete/>"),
]


class Recording(urllib3.PoolManager):
    """Keeps the request, and sends nothing."""

    def urlopen(self, method, url, body, headers, preload_content):
        self.sent = url, dict(headers)
        return SimpleNamespace(status=200)


@pytest.mark.parametrize("keys", [(), ("id", "secret", ""), ("id", "secret", "token")])
@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_a_request_is_the_one_that_minios_client_would_send(monkeypatch, endpoint, keys):
    scheme, _, host = endpoint.partition("://")
    theirs = minio.Minio(host, *keys, secure=scheme == "https", http_client=(pool := Recording()))
    theirs._user_agent = "podreduce"
    for request in REQUESTS:
        ours = Signer(endpoint, "").sign(request, "eu-west-1", Credentials(*keys) if keys else None)
        now = datetime.strptime(ours[1]["x-amz-date"], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
        monkeypatch.setattr(minio.time, "utcnow", lambda now=now: now)
        method, bucket, key, query, headers, body = request
        theirs._url_open(method, "eu-west-1", bucket, key, body, {**headers}, query)
        assert ours == pool.sent


def test_the_store_loads_little_of_minio_and_leaves_a_job_all_of_it():
    program = """
import sys, podreduce.storage.s3.store
files = [str(getattr(module, "__file__", "")) for module in sys.modules.values()]
print(*sorted(file.partition("/minio/")[2] for file in files if "/minio/" in file))
from minio import Minio, credentials
print(Minio.__module__, credentials.Credentials.__module__)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).splitlines() == [
        "helpers.py signer.py sse.py time.py",
        "minio.api minio.credentials.credentials",
    ]
