"""The ten commonest words, in two steps: count them, then choose.

podreduce run examples/top_words.py -i LICENSE -o top
"""

import heapq

from wordcount import words  # modules beside the job's file are shipped with it

import podreduce as mr


def rank(word, count):
    yield "all", (-count, word)


def shortlist(key, ranked):
    for entry in heapq.nsmallest(10, ranked):
        yield key, entry


def winners(key, ranked):
    for count, word in heapq.nsmallest(10, ranked):
        yield word, -count


job = mr.Job(map=words, reduce=sum).then(map=rank, combine=shortlist, reduce=winners, reducers=1)
