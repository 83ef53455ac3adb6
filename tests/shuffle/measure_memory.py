"""Shuffles one kind of data, and prints how far the process grew, as a share of `memory`."""

import os
import sys
import tempfile
from pathlib import Path
from random import Random

import podreduce.storage  # noqa: F401 (a task has it loaded)
from podreduce.common.progress import Progress
from podreduce.shuffle import Collector, Merger, Run

case, memory = sys.argv[1], int(sys.argv[2])
# More than a block, so that it does not compress. It is made in small pieces, since freeing a large
# one would change how glibc allocates, before the measurement has begun.
noise = b"".join(Random(seed).randbytes(1 << 15) for seed in range(64))


def pairs(count, key_of, size):
    return ((key_of(n), noise[(at := n * size % (1 << 20)) : at + size]) for n in range(int(count)))


def identity(key, values):
    return ((key, value) for value in values)


# The pairs, the collector's options, and how many times the merger is given the run.
given, options, copies = {
    "hot key": (pairs(10 * memory // 4000, lambda n: "hot", 4000), {}, 1),
    "sorted hot key": (pairs(1e6, lambda n: "hot", 2), {"sort_values_by": bytes}, 1),
    "distinct keys": (pairs(1e6, int, 0), {}, 1),
    "useless combiner": (pairs(3e5, lambda n: (n // 2, "x"), 50), {"combine": identity}, 1),
    "large values": (pairs(80, int, memory // 33), {}, 1),
    "many large values": (pairs(2, int, memory // 33), {}, 80),
    "5,000 runs": (pairs(2, int, 10_000), {}, 5000),
}[case]


def kibibytes(name):
    return int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0])


with tempfile.TemporaryFile() as file:
    before = kibibytes("VmRSS")
    shared = {"memory": memory, "spill_dir": tempfile.gettempdir(), "progress": Progress()}
    collector = Collector(reducers=1, **shared, **options)
    collector.collect(lambda *_: given, [0], [0])
    (size,) = collector.finish(file)
    file.flush()
    run = Run(
        size, lambda: (os.pread(file.fileno(), 1 << 20, at) for at in range(0, size, 1 << 20))
    )
    merger = Merger([run] * copies, **shared, sorted_values="sort_values_by" in options)
    assert sum(1 for _ in merger.reduce(None)) == collector.pairs_in * copies
    assert collector.spills + merger.spills
    print((kibibytes("VmHWM") - before) * 1024 / memory)
