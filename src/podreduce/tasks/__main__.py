"""The entry point of a task's pod."""

import os
from pathlib import Path

from podreduce.spec.protocol import TERMINATION_LOG, WORK_FOLDER
from podreduce.tasks.process.supervisor import supervise

# The usual exit would spend a tenth of the pod's CPU time on taking the interpreter apart.
os._exit(supervise(os.environ, Path(WORK_FOLDER), Path(TERMINATION_LOG), echo=True))
