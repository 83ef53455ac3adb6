"""Requests and time with and without the merge stage, on a real S3 server on this machine."""

import os
import tempfile
import time
from pathlib import Path

from benchmarks import data, laptop
from benchmarks.measure import measure, median
from podreduce.io.outputs.success import read_result
from podreduce.planner.merging import OVERRIDE_VARIABLE
from podreduce.storage import Router
from tests.support.seaweedfs import running_seaweedfs

_SIZES = (64, 128, 256)  # both M and R
_INPUT_BYTES = 12_800_000
_SMALL_READS = 3000


def main(repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder, running_seaweedfs(Path(folder)) as server:
        os.environ.update(server.settings)
        store, root = Router(), f"s3://{server.bucket}"
        records = min(data.generated("records").iterdir()).read_bytes()[:_INPUT_BYTES]
        store.put(f"{root}/noise", os.urandom(100_000))  # like a map's output, it does not compress
        began = time.process_time()
        for start in range(_SMALL_READS):
            store.get(f"{root}/noise", start, start + 200)
        cost = (time.process_time() - began) / _SMALL_READS
        print(f"A small ranged read: {cost * 1000:.2f} ms of our CPU")
        for size in _SIZES:
            outputs, share = set(), _INPUT_BYTES // size
            for shard in range(size):
                store.put(f"{root}/in{size}/{shard:03}", records[shard * share :][:share])
            for override in ("never", "always", ""):
                os.environ[OVERRIDE_VARIABLE] = override
                command = [
                    laptop.PODREDUCE,
                    "run",
                    laptop.JOBS / "group.py",
                    "-i",
                    f"{root}/in{size}",
                ]
                command += ["-o", f"{root}/out{size}", "--overwrite", "--parallelism", 2]
                command += ["--reducers", size, "--split-size", share]
                before = server.requests()
                wall = median([measure(command) for _ in range(repeats)]).wall
                requests = (server.requests() - before) // repeats
                result = read_result(store, f"{root}/out{size}")
                outputs.add(tuple(map(store.get, result.parts)))
                way = "merged" if "merge.input_bytes" in result.counters else "direct"
                print(
                    f"M = R = {size}, {override or 'chosen':7}{way}:",
                    f"{requests:7,} requests, {wall:6.1f} s",
                    flush=True,
                )
            if len(outputs) > 1:
                raise SystemExit("The merge changed the output")
