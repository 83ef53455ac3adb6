"""Leaving our own frames out of what a program's traceback and its debugger show."""

from types import TracebackType

from podreduce.common.frames import chained, file_of, is_ours, levels_of
from podreduce.errors import JobError, JobFailed
from podreduce.job.packaging.sources import is_installed


class WithoutOurFrames:
    """A class, since a generator's context manager would put its own frames in.

    An error that is neither a refusal nor from the user's code is our fault, and keeps them all.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        levels = [level for level in levels_of(trace) if not is_ours(file_of(level))]
        while levels and is_installed(file_of(levels[0])):
            del levels[0]
        if error and (levels or isinstance(error, JobError | JobFailed | TimeoutError)):
            error.__traceback__ = chained(levels)
