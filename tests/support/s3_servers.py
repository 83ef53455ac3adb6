"""Real S3 servers on loopback. Each has `settings`, `bucket`, `port` and a minio `client`."""

import os
import secrets
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import urllib3
from minio import Minio
from minio.error import MinioException

from tests.support.seaweedfs import BUCKET, find_tool, free_ports, running_seaweedfs
from tests.support.waiting import wait_for

_GARAGE = """
metadata_dir = "{folder}/meta"
data_dir = "{folder}/data"
db_engine = "sqlite"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:{rpc_port}"
rpc_public_addr = "127.0.0.1:{rpc_port}"
rpc_secret = "{secret}"

[s3_api]
s3_region = "us-east-1"
api_bind_addr = "127.0.0.1:{port}"
"""


@contextmanager
def running_minio(folder):
    (port, console_port), keys = free_ports(2), (secrets.token_hex(8), secrets.token_hex(16))
    command = [find_tool("minio"), "server", "--address", f"127.0.0.1:{port}", folder / "data"]
    command += ["--console-address", f"127.0.0.1:{console_port}"]
    quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "on"}
    with _running(command, folder, MINIO_ROOT_USER=keys[0], MINIO_ROOT_PASSWORD=keys[1], **quiet):
        yield _with_a_bucket(port, *keys)


@contextmanager
def running_garage(folder):
    (port, rpc_port), keys = free_ports(2), (f"GK{secrets.token_hex(12)}", secrets.token_hex(32))
    config = folder / "garage.toml"
    config.write_text(
        _GARAGE.format(folder=folder, port=port, rpc_port=rpc_port, secret=secrets.token_hex(32))
    )
    garage = [find_tool("garage"), "-c", config]

    def admin(words):
        return subprocess.run([*garage, *words.split()], capture_output=True, text=True)

    with _running([*garage, "server"], folder):
        wait_for(lambda: admin("status").returncode == 0, "Garage")
        node = admin("node id -q").stdout.partition("@")[0]
        for words in (
            f"layout assign -z here -c 10G {node}",
            "layout apply --version 1",
            f"key import --yes {keys[0]} {keys[1]}",
            f"key allow --create-bucket {keys[0]}",
        ):
            admin(words).check_returncode()
        yield _with_a_bucket(port, *keys)


SERVERS = {"seaweedfs": running_seaweedfs, "minio": running_minio, "garage": running_garage}


@contextmanager
def _running(command, folder, **variables):
    environment = {"HOME": str(folder), "PATH": os.defpath, **variables}
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.kill()


def _with_a_bucket(port, access_key, secret_key):
    pool = urllib3.PoolManager(retries=False, timeout=30)
    keys = {"access_key": access_key, "secret_key": secret_key}
    client = Minio(f"127.0.0.1:{port}", region="us-east-1", secure=False, http_client=pool, **keys)

    def has_the_bucket():
        with suppress(MinioException, urllib3.exceptions.HTTPError):
            return client.bucket_exists(BUCKET) or client.make_bucket(BUCKET)

    wait_for(has_the_bucket, "the S3 server")
    settings = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_REGION": "us-east-1"}
    settings |= {"AWS_ACCESS_KEY_ID": access_key, "AWS_SECRET_ACCESS_KEY": secret_key}
    return SimpleNamespace(settings=settings, bucket=BUCKET, port=port, client=client)
