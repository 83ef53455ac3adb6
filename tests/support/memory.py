"""The most memory that any one process of a command takes."""

import subprocess
import sys

# From a small parent of its own, since a child starts out with its parent's peak.
_MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "podreduce", *sys.argv[1:]], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak >> (20 if sys.platform == "darwin" else 10))
"""


def peak_mebibytes(command):
    return int(subprocess.check_output([sys.executable, "-c", _MEASURE, *command.split()]))
