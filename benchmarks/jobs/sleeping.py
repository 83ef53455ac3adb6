"""A map that sleeps for as long as its line says, and adds that line to a log for each call."""

import time

import podreduce as mr


def nap(_, line):
    time.sleep(float(line.split()[1]))
    with open(mr.params["log"], "a") as log:
        log.write(f"{line}\n")
    yield line, 1


job = mr.Job(map=nap)
