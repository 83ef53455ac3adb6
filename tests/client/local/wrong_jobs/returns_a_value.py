# BadPair: reduce-0 failed: …yield
import podreduce as mr

job = mr.Job(map=lambda path, line: [(line, 1)], reduce=lambda key, values: max(values))
