"""The entry point of a task's pod."""

import os
import subprocess
import sys

import pytest

from podreduce.spec.protocol import UNTRACED_VARIABLE

# It stops at the restart, or else where the pod would open its port.
PROGRAM = """
import os, sys, types
from podreduce import tasks

def restart(python, arguments, environment):
    sys.exit(f"restarts {'libtracer' in environment['LD_PRELOAD']} {'msgspec' in sys.modules}")

os.execve = restart
readiness = types.SimpleNamespace(Readiness=lambda: sys.exit("runs"))
sys.modules["podreduce.worker.readiness"] = readiness
tasks.main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the tracer")
@pytest.mark.parametrize(
    ("variables", "expected"), [({}, "restarts True False"), ({UNTRACED_VARIABLE: "image"}, "runs")]
)
def test_only_a_traced_pod_restarts_and_it_does_so_before_its_slow_imports(variables, expected):
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.stderr.strip() == expected
