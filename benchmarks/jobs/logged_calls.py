"""A map that waits as for an API, and adds a byte to a log for each call."""

import time

import podreduce as mr


def ask(_, line):
    with open(mr.params["log"], "a") as log:
        log.write("x")
    time.sleep(0.02)
    yield line, 1


job = mr.Job(map=ask)
