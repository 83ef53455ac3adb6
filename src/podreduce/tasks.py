"""The entry point of a task's pod."""

import gc
import os
from pathlib import Path


def main() -> None:
    gc.disable()  # imports make no garbage; the supervisor turns it on again
    from podreduce.spec.protocol import TERMINATION_LOG, WORK_FOLDER, encode_report
    from podreduce.worker.supervisor import supervise
    from podreduce.worker.tasks.dispatch import run_task

    report = supervise(run_task, os.environ, Path(WORK_FOLDER), echo=True)
    Path(TERMINATION_LOG).write_bytes(encode_report(report))
    # The usual exit would keep the pod waiting while it takes the interpreter apart.
    os._exit(1 if report.failure else 0)


if __name__ == "__main__":
    main()
