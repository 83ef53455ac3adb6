"""Timing a command, with every process that it starts."""

import resource
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

_SAMPLE_SECONDS = 0.2


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: float  # MiB resident at the peak, in all its processes together
    largest: float  # and in the largest of them


def measure(command: Sequence[object]) -> Cost:
    with tempfile.TemporaryFile() as output:
        reaped, began = _children_cpu(), time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        watcher = _Watcher(psutil.Process(process.pid))
        process.wait()
        wall = time.perf_counter() - began
        watcher.stop()
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{command} failed:\n{output.read().decode()[-3000:]}")
    # Samples miss short processes, and the kernel's count misses those that nobody waited for.
    cpu = max(_children_cpu() - reaped, sum(watcher.cpu.values()))
    return Cost(wall, cpu, watcher.memory / 2**20, watcher.largest / 2**20)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class _Watcher:
    def __init__(self, root: psutil.Process) -> None:
        self.cpu: dict[psutil.Process, float] = {}
        self.memory = self.largest = 0
        self._root = root
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        psutil.wait_procs(list(self.cpu), timeout=5)  # a JVM on its way out would slow the next

    def _watch(self) -> None:
        while not self._stopped.wait(_SAMPLE_SECONDS):
            sizes = [0]
            with suppress(psutil.Error):
                for process in [self._root, *self._root.children(recursive=True)]:
                    with suppress(psutil.Error):
                        self.cpu[process] = sum(process.cpu_times()[:2])
                        sizes.append(process.memory_info().rss)
            self.memory, self.largest = max(self.memory, sum(sizes)), max(self.largest, *sizes)
