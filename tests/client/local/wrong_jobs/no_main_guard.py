# CodeError: Put that call under `if __name__ == '__main__':`
import podreduce as mr

job = mr.Job()
job.run("in", "out")
