"""A map that takes a given time for each record, and gives a value of a given size."""

import random
import time

import podreduce as mr

SECONDS, SIZE = float(mr.params["seconds"]), int(mr.params["size"])
VALUE = random.Random(0).randbytes(SIZE)


def spin(_, line):
    end = time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        pass
    yield line, VALUE


def plainly(records):
    for record in records:
        yield from spin(*record)


# `mr.per_task` has no calls to keep, so it shows what the same work costs without a journal.
job = mr.Job(map=mr.per_task(plainly) if "plain" in mr.params else spin)
