"""Times the same work with and without sampling, in turns, since two runs differ by over 1 %."""

import threading
import time

import podreduce as mr
from podreduce.worker.profiling import sampler

TURNS, TURN_SECONDS = 60, 0.25


def seconds_for_work():
    began, done = time.perf_counter(), 0
    while time.perf_counter() < began + TURN_SECONDS:
        done += len([str(number) for number in range(1000)])
    return (time.perf_counter() - began) / done


def compare(*_):
    ending, gate = threading.Event(), threading.Event()
    for _ in range(int(mr.params["threads"])):
        threading.Thread(target=ending.wait).start()
    sampler.sleep = lambda seconds: time.sleep(seconds) or gate.wait()
    ratios = []
    for _ in range(TURNS):
        gate.clear()
        plain = seconds_for_work()
        gate.set()
        ratios.append(seconds_for_work() / plain)
    ending.set()
    yield sorted(ratios)[TURNS // 2], None


job = mr.Job(map=mr.per_task(compare))
