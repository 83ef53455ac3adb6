# BadPair: A combiner must keep the key
import podreduce as mr


def combine(key, values):
    key.append("changed")
    yield key, sum(values)


job = mr.Job(map=lambda path, line: [([line], 1)], combine=combine, reduce=sum)
