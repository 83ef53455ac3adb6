import hashlib

import podreduce as mr


def score(path, line):
    """About 25 µs a line, as parsing and scoring a log line might take."""
    hashes = [hashlib.sha256(word.encode()).hexdigest() for word in line.split() * 2]
    yield min(hashes)[:3], 1


job = mr.Job(map=score, reduce=sum)
