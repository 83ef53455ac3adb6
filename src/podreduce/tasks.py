"""The entry point of a task's pod."""

import gc
import os
import signal
import sys
from pathlib import Path

_AGAIN = "--with-tracer"
# As in spec/protocol.py, which takes 30 ms to import. That time would be lost at the restart.
_UNTRACED_VARIABLE = "PODREDUCE_UNTRACED_IMAGE"


def main() -> None:
    # A container's first process would lose a SIGTERM that came before the supervisor's handler.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    gc.disable()  # imports make no garbage; the supervisor turns it on again
    from podreduce.common import tracer

    # A library can be preloaded only as a process starts.
    if _UNTRACED_VARIABLE not in os.environ and _AGAIN not in sys.argv:
        os.execve(sys.executable, [*sys.orig_argv, _AGAIN], os.environ | tracer.preloading())
    del sys.argv[1:]
    from podreduce.spec.protocol import TERMINATION_LOG, WORK_FOLDER, encode_report
    from podreduce.worker.readiness import Readiness

    readiness = Readiness()  # before the slow imports, so that the first probe finds it
    from podreduce.worker.supervisor import supervise
    from podreduce.worker.tasks.dispatch import run_task

    report = supervise(
        run_task, os.environ, Path(WORK_FOLDER), echo=True, announce=readiness.announce
    )
    Path(TERMINATION_LOG).write_bytes(encode_report(report))
    # The usual exit would keep the pod waiting while it takes the interpreter apart.
    os._exit(report.exit_status)


if __name__ == "__main__":
    main()
