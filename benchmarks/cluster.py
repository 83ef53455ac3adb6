"""The parts that need the development cluster: `dev/cluster run make bench ARGS=pods`."""

import json
import os
import shutil
import statistics
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from benchmarks import data, laptop, slots
from benchmarks.finisher import NOWHERE, finishing_pods, operator_peak_mebibytes
from podreduce.io.outputs.success import read_result
from podreduce.spec import names
from podreduce.spec.job import parse_spec
from podreduce.workdir.history import AttemptRecord, read_history
from tests.cluster.jobs import open_store
from tests.support.cluster import kubectl, worker_image

_IMPORTS = (
    "import podreduce.worker.supervisor, podreduce.worker.tasks.map, podreduce.storage.s3.store"
)
_COPY = "import podreduce as mr\njob = mr.Job()"
_LOOP = _COPY + ".repeat(lambda job: job.then(lambda k, v: [(k, 1)], reduce=sum), times={})"
_MAKE_FILES = """import podreduce as mr
job = mr.Job(lambda _, line: ((f"{n % 100}/{n}", b"%01000d" % n) for n in range(int(line))))"""
_COPY_FILES = """import podreduce as mr
job = mr.Job(lambda path, data: [("/".join(path.split("/")[-2:]), data)])"""
_SLEEP = """import socket, time
import podreduce as mr
def nap(_, line):
    time.sleep({seconds})
    yield line, f"{{socket.gethostname()}} {seconds}"
job = mr.Job(nap)"""
_SLOTS = 4
_GIGABYTE_SCALE = 5
_SORT_FILES = 200  # of 25 MB
_SPARK = "PySpark tuned"  # by far the better of the two at word count


def word_count(repeats: int) -> None:
    source, store = data.generated("text", _GIGABYTE_SCALE), open_store()
    for path in source.iterdir():
        store.put(f"s3://podreduce/bench/text/{path.name}", path.read_bytes())
    code = (laptop.JOBS / "wordcount.py").read_text()
    inputs = [{"path": "s3://podreduce/bench/text"}]
    walls: dict[str, list[float]] = {"podreduce": [], _SPARK: []}
    for _ in range(repeats):
        job = _mrjob(code, inputs, reducers=4, parallelism=2)
        walls["podreduce"].append(_seconds_to_complete(job))
        shutil.rmtree(laptop.OUTPUT, ignore_errors=True)
        laptop.OUTPUT.mkdir()
        for entry in store.list(job["spec"]["output"]["path"]):
            (laptop.OUTPUT / os.path.basename(entry.url)).write_bytes(store.get(entry.url))
        counters = json.loads((laptop.OUTPUT / "_SUCCESS").read_text())["counters"]
        expected = data.digest(laptop.OUTPUT, ordered=False)
        walls[_SPARK].append(laptop.run(laptop.peer(_SPARK, "wordcount", source)).wall)
        if data.digest(laptop.OUTPUT, ordered=False) != expected:
            raise SystemExit("PySpark's output differs")
    store.delete([entry.url for entry in store.list("s3://podreduce/bench")])
    _report(f"Word count of {data.size_of(source) / 1e9:.2f} GB, outputs agree", walls)
    print({name: count for name, count in counters.items() if name.endswith("store_requests")})


def sort(repeats: int) -> None:
    store, folder, content = open_store(), "s3://podreduce/bench/records", 0
    for seed in range(_SORT_FILES):
        block = data.records(np.random.default_rng(seed), seed)
        content += sum(map(zlib.crc32, block.splitlines()))
        store.put(f"{folder}/{seed:03}", block)
    limited = {"resources": {"limits": {"memory": "512Mi"}}}
    spec = {"map": limited, "reduce": limited, "maxMemory": "512Mi", "maxAttempts": 1}
    job = _mrjob((laptop.JOBS / "sort.py").read_text(), [{"path": folder}], parallelism=2, **spec)
    seconds = _seconds_to_complete(job)
    result, last, found = read_result(store, job["spec"]["output"]["path"]), b"", 0
    for part in result.parts:
        lines = store.get(part).replace(b"\t", b"").splitlines()
        keys = [last, *(line[:10] for line in lines)]
        if keys != sorted(keys):
            raise SystemExit(f"{part} is out of order")
        last, found = keys[-1], found + sum(map(zlib.crc32, lines))
    if found != content:
        raise SystemExit("The output holds other records than the input")
    store.delete([entry.url for entry in store.list("s3://podreduce/bench")])
    size = result.counters["map.input_bytes"] / 1e9
    print(f"Sort of {size:.1f} GB into {len(result.parts)} parts, checked: {seconds:.0f} s")


def files(repeats: int) -> None:
    """One job makes the files, and the next reads each and writes it again."""
    store = open_store()
    for count in (10_000, 100_000):
        making = _mrjob(_MAKE_FILES, [{"text": str(count)}])
        made = making["spec"]["output"]["path"]
        copying = _mrjob(_COPY_FILES, [{"path": made, "format": "bytes"}], parallelism=2)
        for title, job in (("out", making), ("in and out", copying)):
            job["spec"]["output"]["format"] = "files"
            seconds = _seconds_to_complete(job)
            result = read_result(store, job["spec"]["output"]["path"])
            reads = result.counters["map.store_requests"]
            print(
                f"{count:,} files {title}: {seconds:.0f} s; the maps' requests {reads:,}",
                flush=True,
            )
        numbers = range(0, count, 997)
        found = [store.get(f"{result.output}/{number % 100}/{number}") for number in numbers]
        if len(result.parts) != count or found != [b"%01000d" % number for number in numbers]:
            raise SystemExit("The copies differ")
    store.delete([entry.url for entry in store.list("s3://podreduce/bench")])


def rounds(repeats: int) -> None:
    _side_by_side(
        "Loops of one map and one reduce",
        repeats,
        one_round=lambda: _mrjob(_LOOP.format(1), [{"text": "x"}]),
        eleven_rounds=lambda: _mrjob(_LOOP.format(11), [{"text": "x"}]),
        batch=lambda: _batch_job(["true"], 1, 1),
    )


def pods(repeats: int) -> None:
    code = (laptop.JOBS / "wordcount.py").read_text()
    _side_by_side(
        "A tiny job",
        repeats,
        podreduce=lambda: _mrjob(code, [{"text": "to be or not to be"}]),
        batch=lambda: _batch_job(["true"], 1, 1),
    )
    _side_by_side(
        "200 trivial tasks, 8 at a time",
        repeats,
        podreduce=lambda: _mrjob(_COPY, [{"text": "x\n" * 200}], splitSize=2, parallelism=8),
        batch=lambda: _batch_job(["python", "-c", _IMPORTS], 200, 8),
    )


def busy_slots(repeats: int) -> None:
    """Each value says which pod made its call, and for how long that slept."""
    store, lines = open_store(), [str(number) for number in range(slots.RECORDS)]
    code = _SLEEP.format(seconds=slots.SECONDS)
    for _ in range(repeats):
        job = _mrjob(code, [{"text": "\n".join(lines)}], parallelism=_SLOTS)
        with _completed(job) as wall:  # the records go with the job
            result = read_result(store, job["spec"]["output"]["path"])
            uid = json.loads(store.get(f"{result.output}/{names.SUCCESS}"))["uid"]
            records = read_history(store, parse_spec(job["spec"]).scratch_folder(uid))
        rows = [row.split() for p in result.parts for row in store.get(p).decode().splitlines()]
        if [line for line, _, _ in rows] != lines:
            raise SystemExit("The output holds other records than the input")
        busy = sum(float(seconds) for _, _, seconds in rows) / (_SLOTS * wall)
        doubled = sum(map(_calls_made, records)) / len(lines) - 1
        print(
            f"{wall:.1f} s in {len({pod for _, pod, _ in rows})} pods: {busy:.0%} of {_SLOTS} "
            f"slots busy, {doubled:.1%} of calls made twice",
            flush=True,
        )
    store.delete([entry.url for entry in store.list("s3://podreduce/bench")])


def _calls_made(record: AttemptRecord) -> int:
    if record.assignment.kind != "map":
        return 0
    return record.records - record.counters.get("map.replayed_records", 0)


def operator(repeats: int) -> None:
    def unplaced(**spec: object) -> dict:
        return _mrjob(_COPY, [{"text": "x"}], pod={"nodeSelector": NOWHERE}, **spec)

    with finishing_pods(maps=10):
        jobs = [unplaced() for _ in range(100)]
        print(f"100 jobs of 10 tasks at once: all complete in {_seconds_to_complete(*jobs):.0f} s")
    with finishing_pods(maps=10_000):
        _side_by_side(
            "10,000 tasks, 100 at a time",
            repeats,
            podreduce=lambda: unplaced(parallelism=100),
            batch=lambda: _batch_job(["true"], 10_000, 100, nodeSelector=NOWHERE),
        )
    print(f"The operator's peak memory: {operator_peak_mebibytes():.0f} MiB")


PARTS = {
    "cluster": word_count,
    "sort": sort,
    "files": files,
    "pods": pods,
    "rounds": rounds,
    "slots-on-cluster": busy_slots,
    "operator": operator,
}


def _side_by_side(title: str, repeats: int, **manifests: Callable[[], dict]) -> None:
    walls: dict[str, list[float]] = {name: [] for name in manifests}
    for _ in range(repeats):
        for name, manifest in manifests.items():
            walls[name].append(_seconds_to_complete(manifest()))
            print(f"  {name}: {walls[name][-1]:.1f} s", flush=True)
    _report(title, walls)


def _report(title: str, walls: dict[str, list[float]]) -> None:
    medians = ", ".join(f"{name} {statistics.median(each):.1f} s" for name, each in walls.items())
    print(f"{title}: {medians}", flush=True)


def _seconds_to_complete(*manifests: dict) -> float:
    with _completed(*manifests) as seconds:
        return seconds


@contextmanager
def _completed(*manifests: dict) -> Iterator[float]:
    """Gives the seconds that the jobs took, and then deletes them."""
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
    began = time.perf_counter()
    kubectl("apply", "-f", "-", input=listed)
    kubectl("wait", "--for=condition=Complete", "--timeout=1h", "-f", "-", input=listed)
    yield time.perf_counter() - began
    kubectl("delete", "--cascade=foreground", "-f", "-", input=listed)


def _mrjob(code: str, inputs: list[dict], **spec: object) -> dict:
    name = f"bench-{uuid.uuid4().hex[:8]}"
    output = {"path": f"s3://podreduce/bench/{name}"}
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": {"name": name},
        "spec": {"code": {"python": code}, "inputs": inputs, "output": output, **spec},
    }


def _batch_job(command: list[str], tasks: int, parallelism: int, **pod: object) -> dict:
    worker = {"name": names.WORKER_CONTAINER, "image": worker_image(), "command": command}
    pod |= {"containers": [worker], "restartPolicy": "Never", "automountServiceAccountToken": False}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": f"bench-{uuid.uuid4().hex[:8]}"},
        "spec": {
            "completionMode": "Indexed",
            "completions": tasks,
            "parallelism": parallelism,
            "template": {"spec": pod},
        },
    }
