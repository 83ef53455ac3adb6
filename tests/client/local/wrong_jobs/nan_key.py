# BadPair: nan
import podreduce as mr

job = mr.Job(map=lambda path, line: [(float("nan"), 1)], reduce=sum)
