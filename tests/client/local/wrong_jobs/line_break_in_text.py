# BadPair: jsonl
import podreduce as mr

job = mr.Job(map=lambda path, line: [(line, "two\nlines")])
