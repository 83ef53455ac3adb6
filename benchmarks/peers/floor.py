"""The floor: only reading lines and calling `map`, on two processes."""

import runpy
import sys
from collections import deque
from functools import partial
from itertools import chain, repeat
from multiprocessing import Pool
from pathlib import Path

JOBS = Path(__file__).parents[1] / "jobs"


def drain(workload, path):
    mapper = runpy.run_path(str(JOBS / f"{workload}.py"))["job"].steps[0].map
    deque(chain.from_iterable(map(mapper, repeat(path), path.read_text().splitlines())), 0)


if __name__ == "__main__":
    workload, source, _ = sys.argv[1:]
    with Pool(2) as pool:
        pool.map(partial(drain, workload), sorted(Path(source).iterdir()), chunksize=1)
