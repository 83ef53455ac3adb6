# UserError: StopIteration; next() found no more values (next_past_the_end.py:7 in join
import podreduce as mr


def join(key, values):
    left = next(values)
    yield left, next(values)


job = mr.Job(map=lambda path, line: [(line, 1)], reduce=join)
