# InvalidSpec: The job emits to 'xxxx
import podreduce as mr

job = mr.Job(map=lambda path, line: mr.emit("x" * 5000, line, 1))
