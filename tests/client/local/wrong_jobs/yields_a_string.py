# BadPair: map-0 failed: …'ab'…in.txt, line 1
import podreduce as mr

job = mr.Job(map=lambda path, line: ["ab"], reduce=sum)
