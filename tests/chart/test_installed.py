"""What only a running installation shows."""

import json
import re
import socket
import ssl
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest

from tests.support.cluster import CHART, dev_cluster, helm, kubectl, require_cluster

pytestmark = pytest.mark.cluster

STORE = ("--namespace", "podreduce", "podreduce-store-0")
S3_PORT, SYNC_PORT, GRPC_PORT = 8333, 8334, 18333
LISTENING, LOOPBACK = "0A", "0100007F"  # as /proc/net/tcp spells them


@contextmanager
def forwarded(port):
    """A local address for one of the store's ports: kind gives this machine no route to a pod."""
    require_cluster()
    command = ["kubectl", "port-forward", "--address", "127.0.0.1", *STORE, f":{port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield "127.0.0.1", int(re.search(r":(\d+) ->", process.stdout.readline())[1])
        finally:
            process.terminate()


def test_the_store_opens_three_ports_to_the_network():
    table = kubectl("exec", *STORE, "--", "cat", "/proc/net/tcp", "/proc/net/tcp6")
    rows = [line.split() for line in table.splitlines()]
    listeners = [row[1].split(":") for row in rows if row[3] == LISTENING]
    opened = {int(port, 16) for host, port in listeners if host != LOOPBACK}
    assert opened == {S3_PORT, SYNC_PORT, GRPC_PORT}


@pytest.mark.parametrize("request_line", ["GET /", "GET /podreduce/", "PUT /podreduce/anonymous"])
def test_the_stores_s3_port_needs_a_key(request_line):
    with forwarded(S3_PORT) as address, closing(HTTPConnection(*address)) as connection:
        connection.request(*request_line.split())
        assert connection.getresponse().status == 403


def test_the_stores_grpc_port_needs_a_certificate():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    with (
        forwarded(GRPC_PORT) as address,
        socket.create_connection(address) as plain,
        context.wrap_socket(plain) as connection,
        pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"),
    ):
        connection.recv(1)


def test_an_upgrade_keeps_the_stores_keys():
    release = ("podreduce", CHART, "--namespace", "podreduce", "--values", "-")
    options = ("--dry-run=server", "--output", "json")
    upgrade = json.loads(helm("upgrade", *release, *options, input=dev_cluster("values")))
    for name, namespace in (("podreduce-store", "podreduce"), ("podreduce-storage", "default")):
        secret = json.loads(kubectl("get", "secret", name, "-n", namespace, "--output", "json"))
        assert all(value in upgrade["manifest"] for value in secret["data"].values())
