# LimitExceeded: The counter 'bytes' has passed 64 bits
import podreduce as mr

job = mr.Job(map=lambda path, line: mr.count("bytes", 2**62))
