# UserError: reduce-0 failed 2 times: In step2.map: ValueError…pair 3: ('two', 1)
import podreduce as mr

job = mr.Job(map=lambda path, line: [(line, 1)], reduce=sum)
job = job.then(map=lambda word, count: [(int(word), count)])
