"""What the profile's sampling costs a task, and what it adds to a task's start."""

import statistics
import subprocess
import sys

from benchmarks import data, laptop

_IMPORT = """
import time, podreduce.worker.tasks.map, importlib, sys
for name in [name for name in sys.modules if ".profiling" in name]:
    del sys.modules[name]
began = time.perf_counter()
importlib.import_module("podreduce.worker.profiling.sampler")
print(time.perf_counter() - began)
"""


def main(repeats: int) -> None:
    (source := data.FOLDER / "numbers.txt").write_text("0\n")
    for threads in (0, 64):
        job = laptop.ours("sampled", source, "--param", f"threads={threads}")
        ratios = []
        for _ in range(repeats):
            laptop.run(job)
            ratios.append(float((laptop.OUTPUT / "part-00000").read_text()))
        print(
            f"Pure Python beside {threads} idle threads: {statistics.median(ratios):.4f} × the time"
        )
    imports = [float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(9)]
    print(f"Importing the sampler: {1000 * statistics.median(imports):.1f} ms")
