# OutOfMemory: killed for memory…(its limit was 4Gi); raise the memory limit
import os
import signal

import podreduce as mr

job = mr.Job(map=lambda path, line: os.kill(os.getpid(), signal.SIGKILL))
