"""The fork server: a separate process that forks one child for each attempt of a local run.

It does for a local run what the kubelet does on a cluster. Forking from here costs milliseconds,
and gives tasks none of the calling program's threads or state. The server reads requests from
standard input, and prints the UID and report of each attempt that ends. When that input closes, it
stops its children, so none outlives a caller that was killed.
"""

import gc
import os
import shutil
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, NoReturn, get_args

import msgspec

from podreduce.client.local.requests import OFFERS, ForkRequest, ServerSetup
from podreduce.common import tracer
from podreduce.spec.names import TaskKind
from podreduce.spec.protocol import REPORT_BYTES, Assignment, encode_report
from podreduce.storage.documents import Document
from podreduce.worker.ending import Ending
from podreduce.worker.lifeline import tie_to_parent
from podreduce.worker.process import prefer_small_arrow_pool
from podreduce.worker.supervisor import supervise
from podreduce.worker.tasks.dispatch import run_task
from podreduce.worker.wakeups import Wakeups


class _Child(NamedTuple):
    uid: str
    report: int  # a pipe, which works when the disk is full
    lifeline: int


class _Offers:
    """Tells the master when an attempt begins or ceases to have calls to share."""

    def __init__(self, uid: str, descriptor: int) -> None:
        self._uid, self._descriptor = uid, descriptor
        self._is_offering = False
        # The master knows that the server has ended only once no process can write to it.
        os.register_at_fork(after_in_child=self._close)

    def _close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1

    def announce(self, is_offering: bool) -> None:
        if is_offering != self._is_offering:
            self._is_offering = is_offering
            with suppress(BrokenPipeError):
                os.write(self._descriptor, b"%b %b\n" % (self._uid.encode(), OFFERS[is_offering]))


def preload(libraries: list[str]) -> None:
    """Imports modules before the first fork, so that no attempt has to import them."""
    gc.disable()
    for kind in get_args(TaskKind):
        import_module(f"podreduce.worker.tasks.{kind}")
    import_module("podreduce.client.api.job")
    import_module("encodings.cp437")  # for the names in a zip file
    # msgspec studies a type when it first decodes one, and keeps what it has found on the class.
    for document in (Assignment, Ending, *Document.__subclasses__()):
        msgspec.json.Decoder(document)
    tracer.loaded_library()
    if "s3" in libraries:
        import_module("podreduce.storage.s3.store")
    if "arrow" in libraries:
        prefer_small_arrow_pool()
        # NumPy's new threads would otherwise spin for a tenth of a second, as the run starts.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
        for module in ("compute", "csv", "json", "parquet"):
            import_module(f"pyarrow.{module}")
        # Arrow's and NumPy's idle threads are safe across a fork.
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)


def serve(folder: Path) -> None:
    wakeups, unread = Wakeups(), b""
    children: dict[int, _Child] = {}
    try:
        while not wakeups.terminated:
            if wakeups.wait(0, None):
                if not (data := os.read(0, 1 << 20)):
                    break
                *lines, unread = (unread + data).split(b"\n")
                for line in lines:
                    _handle(msgspec.json.decode(line, type=ForkRequest), children, folder)
            while children and (pid := os.waitpid(-1, os.WNOHANG)[0]):
                _collect(children.pop(pid))
    finally:
        for pid in children:
            os.kill(pid, signal.SIGTERM)
        for pid in children:
            os.waitpid(pid, 0)
        shutil.rmtree(folder, ignore_errors=True)


def _handle(request: ForkRequest, children: dict[int, _Child], folder: Path) -> None:
    running = [pid for pid, child in children.items() if child.uid == request.uid]
    if request.environment is not None:
        _start(request.uid, request.environment, children, folder)
    elif running:
        os.kill(running[0], signal.SIGTERM)
    else:
        _announce_end(request.uid, b"")


def _start(
    uid: str, environment: dict[str, str], children: dict[int, _Child], folder: Path
) -> None:
    (report, report_to), (lifeline, held) = os.pipe(), os.pipe()
    os.set_blocking(report, False)
    # SIGTERM is blocked until the child has its own handler, or an early stop would be lost.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    if not (pid := os.fork()):
        for descriptor in (held, *(child.lifeline for child in children.values())):
            os.close(descriptor)
        _run_attempt(uid, environment, folder, report_to, lifeline)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    os.close(report_to)
    os.close(lifeline)
    children[pid] = _Child(uid, report, held)


def _run_attempt(
    uid: str, environment: dict[str, str], folder: Path, report_to: int, lifeline: int
) -> NoReturn:
    try:
        tie_to_parent(lifeline, os.getpid(), signal.SIGTERM)
        announce = _Offers(uid, os.dup(1)).announce
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.environ.update(environment)
        report = supervise(run_task, os.environ, folder, echo=False, announce=announce)
        os.write(report_to, encode_report(report))
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)


def _collect(child: _Child) -> None:
    report = b""
    with suppress(BlockingIOError):
        report = os.read(child.report, REPORT_BYTES)
    os.close(child.report)
    os.close(child.lifeline)
    _announce_end(child.uid, report)


def _announce_end(uid: str, report: bytes) -> None:
    os.write(1, b"%b %b\n" % (uid.encode(), report))


if __name__ == "__main__":
    preload(sys.argv[1:])
    del sys.argv[1:]  # a fingerprint may see them, and they can differ when a run is resumed
    # Unbuffered, so that it takes no byte of the later requests.
    if setup := open(0, "rb", buffering=0, closefd=False).readline():  # noqa: SIM115
        serve(Path(msgspec.json.decode(setup, type=ServerSetup).folder))
    os._exit(0)  # the run waits for this, and there is nothing to flush
