"""Leaving our own frames out of what a program's traceback and its debugger show."""

from types import TracebackType

from podreduce.common.frames import chained, file_of, is_ours, levels_of
from podreduce.errors import JobError, JobFailed
from podreduce.job.packaging.sources import is_installed


class WithoutOurFrames:
    """A context manager that removes podreduce's frames from an error's traceback.

    An unexpected error that did not come from the user's code is a bug of ours, and keeps all its
    frames. This is a class because `contextlib.contextmanager` would add frames of its own.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        levels = [level for level in levels_of(trace) if not is_ours(file_of(level))]
        while levels and is_installed(file_of(levels[0])):
            del levels[0]
        if error and (levels or isinstance(error, JobError | JobFailed | TimeoutError)):
            error.__traceback__ = chained(levels)
