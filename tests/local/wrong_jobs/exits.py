# Crashed: exited with status 0…in.txt, line 1
import os

import podreduce as mr

job = mr.Job(map=lambda path, line: os._exit(0))
