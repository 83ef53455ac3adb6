"""The child process that runs a task, so that its supervisor outlives whatever it does."""

import errno
import faulthandler
import gc
import io
import mmap
import os
import re
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import msgspec

from podreduce.common.messages import shortened
from podreduce.spec.protocol import Failure, Reason, Report, clipped
from podreduce.worker.ending import Ending, disk_full
from podreduce.worker.lifeline import tie_to_parent

_FRAMES_SHOWN = 3
_ENDING_BYTES = 4 << 20
_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000  # Python's 700 suits programs that hold less


class Worker:
    """A forked process that runs one task, and leaves its ending in shared memory."""

    def __init__(self, folder: Path, work: Callable[[], Ending]) -> None:
        self._folder = folder
        self._ending = mmap.mmap(-1, _ENDING_BYTES)  # not a file, since the disk may be full
        self._stack_file = folder / "stack.txt"
        self.exit_code: int | None = None  # negative: the signal that ended it
        self.output, writable = os.pipe()
        lifeline, self._lifeline = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            self._run(writable, lifeline, work)
        os.close(writable)
        os.close(lifeline)
        os.set_blocking(self.output, False)

    def has_ended(self) -> bool:
        if self.exit_code is None:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            self.exit_code = os.waitstatus_to_exitcode(status) if pid else None
        return self.exit_code is not None

    def ask_for_stack(self) -> None:
        os.kill(self._pid, signal.SIGUSR1)

    def kill(self) -> None:
        """Kills the worker and every process that it started."""
        if self.exit_code is None:
            os.kill(self._pid, signal.SIGKILL)
            self.exit_code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)

    def ending(self) -> Ending | None:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(self._ending[: self._ending.find(b"\0", 0)], type=Ending)
        return None

    def close(self) -> None:
        os.close(self.output)
        os.close(self._lifeline)

    def stack(self) -> str:
        """The worker's stack when it crashed or was asked for it, innermost call first."""
        with suppress(OSError):
            return self._stack_file.read_text(errors="replace").replace(f"{self._folder}/code/", "")
        return ""

    def stack_summary(self) -> str:
        frames = re.findall(r'File "(.*)", line (\d+) in (.*)', self.stack())
        own = [frame for frame in frames if not frame[0].startswith(("/", "<"))]
        shown = list(dict.fromkeys([*frames[:1], *own]))[:_FRAMES_SHOWN]
        return ", called from ".join(f"{file}:{line} in {name}" for file, line, name in shown)

    def _run(self, output: int, lifeline: int, work: Callable[[], Ending]) -> NoReturn:
        try:
            self._detach(output, lifeline)
            with self._stack_file.open("w") as stack:
                faulthandler.enable(stack, all_threads=False)
                faulthandler.register(signal.SIGUSR1, stack, all_threads=False)
                ending = work()
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError):
                    stream.flush()
            self._leave(ending)
        except BaseException as error:
            # A silent exit would be taken for a crash on the current record.
            failure = Failure(Reason.CRASHED, f"podreduce itself failed: {error!r}")
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                failure = disk_full(self._folder)
            self._leave(Ending(Report(failure=failure)))
            traceback.print_exc()
        finally:
            os._exit(0 if self._ending.tell() else 1)

    def _leave(self, ending: Ending) -> None:
        report, trace = ending
        report = clipped(report)  # or the supervisor would refuse it as invalid
        self._ending.write(msgspec.json.encode((report, shortened(trace, _ENDING_BYTES // 4))))

    def _detach(self, output: int, lifeline: int) -> None:
        os.setpgid(0, 0)
        os.close(self._lifeline)
        tie_to_parent(lifeline, -os.getpid(), signal.SIGKILL)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        os.close(self.output)
        sys.stdout, sys.stderr = _text_stream(1), _text_stream(2)
        prefer_small_arrow_pool()
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def prefer_small_arrow_pool() -> None:
    """Arrow's own allocator keeps tens of megabytes that it no longer uses."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def _text_stream(descriptor: int) -> io.TextIOWrapper:
    return open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)
