# Crashed: called os._exit…in.txt, line 1
import os

import podreduce as mr

job = mr.Job(map=lambda path, line: os._exit(0))
