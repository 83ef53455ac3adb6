# CodeError: no_job.py has no variable `job`
import podreduce as mr

my_job = mr.Job()
