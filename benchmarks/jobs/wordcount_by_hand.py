from wordcount import words

import podreduce as mr


def add(word, counts):
    yield word, sum(counts)


job = mr.Job(map=words, combine=add, reduce=add)
