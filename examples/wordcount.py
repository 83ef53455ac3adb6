"""Count words: the paper's first example.

podreduce run examples/wordcount.py -i README.md -o counts
"""

import re

import podreduce as mr

WORD = re.compile(r"[^\W\d_]+")  # a run of letters


def words(path, line):
    for word in WORD.findall(line):
        yield word, 1


job = mr.Job(map=words, reduce=sum)
