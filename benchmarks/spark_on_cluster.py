"""Word count on the development cluster, beside PySpark with its executors as pods.

Both read the same objects of the bundled store and write text parts to it, with two pods of 1 GiB
at a time. `podreduce submit --wait` and `spark-submit` are timed from the command's start, the
first to its end and the second only until its output is stored. The running session is timed on its
third job. Spark's driver runs on this machine, which spares it a pod.

It needs Linux and Java 17, which is copied into the executors' image. That image is built once.
"""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks import data, laptop
from benchmarks.measure import measure
from podreduce.storage import Store
from tests.cluster.jobs import open_store, unique
from tests.support.cluster import ROOT, dev_cluster, kubectl, worker_image

_PODS = 2
_TEXT_FILES = 4  # of 25 MB
_SESSION_JOBS = 3
_SPARK_SECONDS = 900
_STORE_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "AWS_REGION")
_PEERS = Path(__file__).with_name("peers")
_SETTINGS = {
    "spark.driver.memory": "512m",
    "spark.executor.instances": _PODS,
    "spark.executor.cores": 1,
    "spark.executor.memory": "512m",
    "spark.executor.memoryOverhead": "512m",
    "spark.kubernetes.executor.request.cores": "50m",  # as our pods have on this cluster
    "spark.kubernetes.container.image.pullPolicy": "Never",
    # The cluster's etcd cannot serve Spark's watch, and Spark would try again every second.
    "spark.kubernetes.executor.enableApiWatcher": "false",
    "spark.scheduler.minRegisteredResourcesRatio": 0,  # tasks begin with the first executor
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.pyspark.driver.python": laptop.PEERS_PYTHON,
    "spark.pyspark.python": "python",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
} | {
    f"spark.kubernetes.executor.secretKeyRef.{name}": f"podreduce-storage:{name}"
    for name in _STORE_VARIABLES
}


def main(repeats: int) -> None:
    if "PODREDUCE_DEV_CLUSTER" not in os.environ:  # start again, in the cluster's network
        sys.exit(subprocess.call([ROOT / "dev/cluster", "run", *sys.orig_argv]))
    spark, store, folder = _Spark(), open_store(), f"s3://podreduce/{unique('bench')}"
    files = sorted(data.generated("text").iterdir())[:_TEXT_FILES]
    inputs = {"tiny": [b"to be or not to be\n"], "large": [file.read_bytes() for file in files]}
    try:
        for name, texts in inputs.items():
            for number, text in enumerate(texts):
                store.put(f"{folder}/{name}/input/{number}.txt", text)
            print(f"Word count of {sum(map(len, texts)):,} bytes", flush=True)
            _compare(spark, store, f"{folder}/{name}", repeats)
    finally:
        store.delete([entry.url for entry in store.list(folder)])


def _compare(spark: "_Spark", store: Store, folder: str, repeats: int) -> None:
    source, walls = f"{folder}/input", defaultdict(list)
    urls = [entry.url for entry in store.list(source)]
    for repeat in range(repeats):  # interleaved, so that a slow spell falls on all alike
        ours, *theirs = (f"{folder}/output-{repeat}-{n}" for n in range(1 + _SESSION_JOBS))
        seconds = {"podreduce": _submit(source, ours)} | spark.submit(urls, theirs)
        if len({_digest(store, output) for output in (ours, *theirs)}) != 1:
            raise SystemExit("PySpark's output differs")
        print("  " + ", ".join(f"{name} {s:.1f} s" for name, s in seconds.items()), flush=True)
        for name, each in seconds.items():
            walls[name].append(each)
    medians = {name: statistics.median(each) for name, each in walls.items()}
    print(f"  Medians of {repeats}, with equal outputs:")
    for name, wall in medians.items():
        print(
            f"    {name:22}{wall:6.1f} s{wall / medians['podreduce']:7.2f} × our time", flush=True
        )


def _submit(source: str, output: str) -> float:
    name = unique("bench")
    command = [laptop.PODREDUCE, "submit", laptop.JOBS / "wordcount.py", "-i", source, "-o", output]
    command += ["--name", name, "--parallelism", _PODS, "--memory", "1Gi", "--wait"]
    try:
        return measure(command).wall
    finally:  # this waits, so that no pod of ours slows Spark down
        kubectl("delete", "mrjob", name, "--cascade=foreground", "--ignore-not-found")


def _digest(store: Store, output: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for entry in store.list(output):
            Path(folder, os.path.basename(entry.url)).write_bytes(store.get(entry.url))
        if not any(part.stat().st_size for part in Path(folder).glob("part-*")):
            raise SystemExit(f"{output} is empty")
        return data.digest(Path(folder), ordered=False)


class _Spark:
    """The peers' PySpark, with an image for its executors on every node."""

    def __init__(self) -> None:
        listing = next(laptop.PEERS_PYTHON.parents[1].glob("lib/*/site-packages/pyspark-*-info"))
        self._packages = listing.parent
        self._image = f"localhost/spark-executor:{listing.stem.removeprefix('pyspark-')}"
        tool = "docker" if os.environ["PODREDUCE_DEV_CLUSTER"] == "kind" else "buildah"
        if subprocess.run([tool, "inspect", self._image], capture_output=True).returncode:
            self._build_image(tool)
        dev_cluster("load", self._image)

    def _build_image(self, tool: str) -> None:
        if not (java := shutil.which("java")):
            raise SystemExit("Spark needs Java 17, and there is no `java` on PATH")
        print(f"Building {self._image}", flush=True)
        unused = shutil.ignore_patterns("__pycache__", "examples", "jmods", "*.zip", "libatk*")
        parts = {f"packages/{name}": self._packages / name for name in ("pyspark", "py4j")}
        parts |= {"java": Path(java).resolve().parents[1], ".": _PEERS / "spark_image"}
        with tempfile.TemporaryDirectory() as context:
            for place, source in parts.items():
                target = Path(context, place)
                shutil.copytree(
                    source, target, ignore=unused, ignore_dangling_symlinks=True, dirs_exist_ok=True
                )
            options = ["--isolation", "chroot", "--pull-never"] if tool == "buildah" else []
            options += ["--build-arg", f"WORKER_IMAGE={worker_image()}", "--tag", self._image]
            subprocess.run([tool, "build", "--quiet", *options, context], check=True)

    def submit(self, inputs: list[str], outputs: list[str]) -> dict[str, float]:
        """Runs one session, and returns the seconds of its first job and of its last."""
        name, home, address = unique("bench"), self._packages / "pyspark", _address_for_pods()
        server = kubectl("config", "view", "--minify", "-o", "jsonpath={..cluster.server}")
        settings = _SETTINGS | {
            "spark.driver.host": address,
            "spark.kubernetes.container.image": self._image,
        }
        command = ["timeout", _SPARK_SECONDS, home / "bin/spark-submit"]
        command += ["--master", f"k8s://{server}", "--name", name]
        command += [f"--conf={key}={value}" for key, value in settings.items()]
        command += [_PEERS / "spark_on_s3.py", "--cores", _PODS]
        command += ["--inputs", *inputs, "--outputs", *outputs]
        variables = {"SPARK_HOME": home, "PYTHONPATH": ROOT}
        variables |= dict.fromkeys(("SPARK_LOCAL_IP", "SPARK_LOCAL_HOSTNAME"), address)
        try:
            return _time_session(list(map(str, command)), os.environ | variables)
        finally:
            kubectl("delete", "pods,configmaps", "--selector", f"spark-app-name={name}")


def _time_session(command: list[str], environment: dict) -> dict[str, float]:
    lines, stored, began = [], [], time.perf_counter()
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout:
            lines.append(line)
            if line.startswith("stored "):
                stored.append((time.perf_counter() - began, float(line.split()[1])))
    if process.returncode or len(stored) != _SESSION_JOBS:
        raise SystemExit(f"spark-submit failed:\n{''.join(lines)[-5000:]}")
    return {"spark-submit": stored[0][0], "a running session": stored[-1][1]}


def _address_for_pods() -> str:
    """This machine's address on the route to a node. Connecting by UDP sends nothing."""
    node = json.loads(kubectl("get", "node", "node1", "-o", "json"))
    known = {each["type"]: each["address"] for each in node["status"]["addresses"]}
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((known["InternalIP"], 1))
        return probe.getsockname()[0]
