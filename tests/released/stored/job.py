import os

import podreduce as mr


def words(path, line):
    print("mapping", line)
    for word in line.split():
        mr.count("words")
        yield word, 1


def total(word, counts):
    if word == "not" and not os.environ.get("MENDED"):
        raise ValueError("not mended")
    yield word, sum(counts)


job = mr.Job(map=words, reduce=total)
