"""A real SeaweedFS server on loopback."""

import os
import re
import secrets
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import urllib3
from minio import Minio
from minio.error import MinioException

from tests.support.layers import unavailable
from tests.support.waiting import wait_for

BUCKET = "tests"
_SERVICES = ("master", "volume", "filer", "s3")
_TUNING = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # not seven volumes at a time
_INSTALLER = Path(__file__).parents[2] / "dev" / "cluster"


def find_tool(name):
    if path := shutil.which(name):
        return path
    try:
        done = subprocess.run([_INSTALLER, "tool", name], capture_output=True, text=True)
    except OSError as error:
        unavailable(f"{name} is not on PATH, and dev/cluster does not run: {error}")
    if done.returncode:
        unavailable(f"{name} is not on PATH, and could not be installed: {done.stderr[-500:]}")
    return done.stdout.splitlines()[-1]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


class SeaweedFS:
    """`settings` holds the AWS_* variables that reach it, and `bucket` exists."""

    bucket = BUCKET

    def __init__(self, weed, folder):
        self._weed = weed
        self._folder = folder
        *self._ports, self._metrics_port = free_ports(2 * len(_SERVICES) + 1)
        self.port = self._ports[_SERVICES.index("s3")]
        self.settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_REGION": "us-east-1",
        }
        self.client = Minio(
            f"127.0.0.1:{self.port}",
            access_key=self.settings["AWS_ACCESS_KEY_ID"],
            secret_key=self.settings["AWS_SECRET_ACCESS_KEY"],
            region="us-east-1",
            secure=False,
            http_client=urllib3.PoolManager(retries=False, timeout=30),
        )

    def start(self):
        """False if the server exited, as it does when another process took one of its ports."""
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                self._command(),
                cwd=self._folder,
                env={**self.settings, **_TUNING, "HOME": str(self._folder), "PATH": os.defpath},
                stdout=log,
                stderr=log,
            )
        wait_for(lambda: self._process.poll() is not None or self._takes_writes(), "SeaweedFS", 120)
        return self._process.poll() is None

    def stop(self):
        self._process.kill()
        self._process.wait()
        for port in self._ports:
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink(missing_ok=True)

    def requests(self):
        """How many S3 requests it has answered, by its own count."""
        page = urllib3.request(
            "GET", f"http://127.0.0.1:{self._metrics_port}/metrics"
        ).data.decode()
        counts = re.findall(r"^SeaweedFS_s3_request_total\S* (\S+)$", page, re.M)
        return round(sum(map(float, counts)))

    def _command(self):
        ports = [f"-{name}.port{kind}" for kind in ("", ".grpc") for name in _SERVICES]
        return [
            self._weed,
            "server",
            f"-dir={self._folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=1024",
            "-volume.max=100",
            "-volume.minFreeSpace=100MiB",
            f"-metricsPort={self._metrics_port}",
            "-s3",
            "-s3.ip.bind=127.0.0.1",
            "-s3.port.iceberg=0",
            *(f"{flag}={port}" for flag, port in zip(ports, self._ports, strict=True)),
        ]

    def _takes_writes(self):
        """Version 4.18 takes one write, then holds the rest until it is 15 s old."""
        master = f"http://127.0.0.1:{self._ports[_SERVICES.index('master')]}"
        try:
            if not self.client.bucket_exists(BUCKET):
                self.client.make_bucket(BUCKET)
            answers = [
                urllib3.request(
                    "GET", f"{master}/dir/assign?collection={BUCKET}", retries=False, timeout=30
                )
                for _ in range(2)
            ]
        except (MinioException, urllib3.exceptions.HTTPError):
            return False
        return all(answer.status == 200 for answer in answers)


@contextmanager
def running_seaweedfs(folder):
    weed = find_tool("weed")
    for attempt in range(3):
        data = folder / str(attempt)
        data.mkdir()
        server = SeaweedFS(weed, data)
        try:
            if server.start():
                yield server
                return
        finally:
            server.stop()
            log = (data / "log").read_text(errors="replace")
            shutil.rmtree(data)
    raise AssertionError(f"SeaweedFS did not start:\n{log[-3000:]}")
