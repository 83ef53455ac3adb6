"""The command as a process of its own, for tests that look at a job while it runs."""

import signal
import subprocess
import sys


def started(words, stderr=subprocess.DEVNULL):
    def with_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-m", "podreduce", *words.split()]
    return subprocess.Popen(command, stderr=stderr, preexec_fn=with_interrupts)
