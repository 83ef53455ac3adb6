# UserError: reduce-0 failed 2 times: ZeroDivisionError…reduce_raises.py:6…key 1: '1'
import podreduce as mr


def invert(key, values):
    yield key, 1 / sum(values)


job = mr.Job(map=lambda path, line: [(line, 0)], reduce=invert)
