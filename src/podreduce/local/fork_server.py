"""The laptop's kubelet: a fresh process that forks one child for each attempt.

Forking from here costs milliseconds, and gives tasks none of the calling program's threads or
state. It reads requests from standard input, prints each ended attempt's UID, and ends its
children when that input closes, however the caller ended.
"""

import os
import shutil
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn, get_args

import msgspec

from podreduce.local.requests import ForkRequest, report_file
from podreduce.spec.names import TaskKind
from podreduce.tasks.dispatch import run_task
from podreduce.worker.supervisor import supervise
from podreduce.worker.wakeups import Wakeups


def serve(folder: Path) -> None:
    for kind in get_args(TaskKind):
        import_module(f"podreduce.tasks.{kind}")
    wakeups, unread = Wakeups(), b""
    children: dict[int, str] = {}
    try:
        while not wakeups.terminated:
            if wakeups.wait(0, None):
                if not (data := os.read(0, 1 << 20)):
                    break
                *lines, unread = (unread + data).split(b"\n")
                for line in lines:
                    _obey(msgspec.json.decode(line, type=ForkRequest), children, folder)
            while children and (pid := os.waitpid(-1, os.WNOHANG)[0]):
                _announce_end(children.pop(pid))
    finally:
        for pid in children:
            os.kill(pid, signal.SIGTERM)
        for pid in children:
            os.waitpid(pid, 0)
        shutil.rmtree(folder, ignore_errors=True)


def _obey(request: ForkRequest, children: dict[int, str], folder: Path) -> None:
    running = [pid for pid, uid in children.items() if uid == request.uid]
    if request.environment is not None:
        # Held back until the child has its own handler, or a stop that comes at once is lost.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        children[os.fork() or _be_attempt(request.uid, request.environment, folder)] = request.uid
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    elif running:
        os.kill(running[0], signal.SIGTERM)
    else:
        _announce_end(request.uid)


def _be_attempt(uid: str, environment: dict[str, str], folder: Path) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.environ.update(environment)
        supervise(run_task, os.environ, folder, report_file(folder, uid), echo=False)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)


def _announce_end(uid: str) -> None:
    os.write(1, f"{uid}\n".encode())


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
    os._exit(0)  # the run waits for this, and there is nothing to flush
