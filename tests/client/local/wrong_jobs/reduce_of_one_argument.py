# CodeError: reduce is called with (key, values), but its function len takes (obj).
import podreduce as mr

job = mr.Job(reduce=sum).then(reduce=len)
