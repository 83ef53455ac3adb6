"""Times calls that take a path, as a job and as a plain program."""

import json
import os
import sys
import time

import podreduce as mr

CALLS = 50_000


def microseconds(_, folder):
    different = [f"{folder}/{number}" for number in range(CALLS)]
    for name, call in (("exists", os.path.exists), ("open", lambda path: open(path).close())):
        for which, paths in (("each path new", different), ("one path", different[:1] * CALLS)):
            began = time.perf_counter()
            for path in paths:
                call(path)
            yield f"{name}, {which}", (time.perf_counter() - began) * 1e6 / CALLS


job = mr.Job(map=microseconds)

if __name__ == "__main__":
    print(json.dumps(dict(microseconds(None, sys.argv[1]))))
