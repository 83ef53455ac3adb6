"""Running a task in this process, and saying how it ended."""

import errno
from collections.abc import Callable
from typing import NamedTuple

from podreduce.errors import BadPair, JobError, LimitExceeded, OutputLost, ProgramFailed, TooEarly
from podreduce.spec.protocol import Failure, Reason, Report
from podreduce.spec.ranges import IndexSet
from podreduce.store import StoreError
from podreduce.worker import explain
from podreduce.worker.context import Context

RunTask = Callable[[Context], Report]


class Ending(NamedTuple):
    report: Report
    trace: str = ""  # for the log


def attempt(run_task: RunTask, context: Context) -> Ending:
    try:
        return Ending(run_task(context))
    except BaseException as error:  # users' code may call sys.exit, too
        failure = _failure(error, context)
        raised = _users_exception(error, failure)
        trace = explain.trace(raised, context.code_folder) if raised else ""
        return Ending(Report(failure=failure), trace)


def _users_exception(error: BaseException, failure: Failure) -> BaseException | None:
    if failure.reason == Reason.USER_ERROR and not isinstance(error, ProgramFailed):
        return error
    return error.__cause__ if failure.reason == "CodeError" else None


def _failure(error: BaseException, context: Context) -> Failure:
    position = explain.position(context)
    at = f" at {position}" if position else ""
    match error:
        case OutputLost():
            return Failure(Reason.OUTPUT_LOST, str(error), lost=str(IndexSet(error.tasks)))
        case TooEarly():
            return Failure(Reason.TOO_EARLY, "other tasks are still running")
        case BadPair() | LimitExceeded():
            line = explain.user_line(error, context.code_folder, own_files_only=True)
            where = f" It happened{at}{line}" if at or line else ""
            return Failure(error.reason, error.message + where, fatal=True)
        case JobError():
            return Failure(error.reason, error.message, fatal=True)
        case ProgramFailed():
            return Failure(Reason.USER_ERROR, str(error))
        case StoreError():
            return Failure(Reason.STORE_UNAVAILABLE, str(error))
        case MemoryError():
            return Failure(Reason.OUT_OF_MEMORY, f"it ran out of memory{at}")
        case OSError(errno=errno.ENOSPC):
            return Failure(Reason.DISK_FULL, "its disk is full; use smaller tasks or more disk")
        case _:
            return Failure(Reason.USER_ERROR, explain.exception(error, context.code_folder) + at)
