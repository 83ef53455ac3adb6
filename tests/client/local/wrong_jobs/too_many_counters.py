# LimitExceeded: at most 1,000 counters
import podreduce as mr


def count(path, line):
    for number in range(1001):
        mr.count(str(number))


job = mr.Job(map=count)
