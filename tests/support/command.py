"""The command as a process of its own, for tests that look at a job while it runs."""

import os
import signal
import subprocess
import sys
from pathlib import Path


def started(words, stderr=subprocess.DEVNULL):
    def with_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-m", "podreduce", *words.split()]
    return subprocess.Popen(command, stderr=stderr, preexec_fn=with_interrupts)


def kill_tree(pid):
    """Each is stopped first, so that none can react to the end of another."""
    os.kill(pid, signal.SIGSTOP)
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        kill_tree(int(child))
    os.kill(pid, signal.SIGKILL)
