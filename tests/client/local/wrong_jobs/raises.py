# UserError: map-0 failed 2 times: ValueError…(raises.py:6 in parse…in.txt, line 2: 'two'
import podreduce as mr


def parse(path, line):
    yield "sum", int(line)


job = mr.Job(map=parse, reduce=sum)
