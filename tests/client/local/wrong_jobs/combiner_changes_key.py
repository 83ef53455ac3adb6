# BadPair: combine…'other'
import podreduce as mr

job = mr.Job(
    map=lambda path, line: [("key", 1)], combine=lambda key, values: [("other", 1)], reduce=sum
)
