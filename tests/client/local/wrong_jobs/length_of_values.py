# UserError: has no len()…values = list(values)
import podreduce as mr

job = mr.Job(map=lambda path, line: [(line, 1)], reduce=lambda key, values: [(key, len(values))])
