# Crashed: died of SIGSEGV…segfaults.py:9 in crash…in.txt, line 2
import ctypes

import podreduce as mr


def crash(path, line):
    if line == "two":
        ctypes.string_at(0)
    yield line, 1


job = mr.Job(map=crash, reduce=sum)
