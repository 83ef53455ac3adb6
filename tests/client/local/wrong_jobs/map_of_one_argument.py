# CodeError: map is called with (key, value), but its function <lambda> takes (row).
import podreduce as mr

job = mr.Job(map=lambda row: [(row, 1)], reduce=sum)
