"""Running a task in this process, and turning whatever it raises into a report.

The class of the error decides the failure's reason, and the master decides from that reason whether
and how to retry (`scheduler/failures.py`). A `JobError` is fatal, since another attempt would only
meet it again.
"""

import errno
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from podreduce.errors import (
    BadPair,
    CodeError,
    DiskError,
    JobError,
    LateBadPair,
    LimitExceeded,
    NothingLeft,
    OutputLost,
    ProgramFailed,
    SchemaWidened,
)
from podreduce.shuffle import report_progress_to
from podreduce.spec.protocol import WORK_FOLDER, Failure, Reason, Report
from podreduce.spec.ranges import IndexSet
from podreduce.storage import StoreError
from podreduce.workdir.access import Workdir
from podreduce.worker import explain
from podreduce.worker.context import TaskContext

RunTask = Callable[[TaskContext], Report]


class Ending(NamedTuple):
    """How an attempt ended: its report for the master, and a traceback for its log."""

    report: Report
    trace: str = ""  # for the log


def attempt(run_task: RunTask, context: TaskContext) -> Ending:
    workdir = context.workdir
    report_progress_to(workdir.progress)
    try:
        return Ending(run_task(context))
    except NothingLeft:
        return Ending(Report())
    except BaseException as error:  # users' code may call sys.exit, too
        failure = _failure(error, workdir)
        raised = _users_exception(error, failure)
        trace = explain.trace(raised, workdir.local.code) if raised else ""
        message = workdir.progress.blaming(failure.message)
        return Ending(Report(failure=replace(failure, message=message)), trace)


def disk_full(folder: Path) -> Failure:
    place = (
        "the pod's disk"
        if folder.is_relative_to(WORK_FOLDER)
        else f"TMPDIR ({os.environ.get('TMPDIR', '/tmp')})"
    )
    return Failure(Reason.DISK_FULL, f"no space is left in {place}; use smaller tasks or more disk")


def _users_exception(error: BaseException, failure: Failure) -> BaseException | None:
    if failure.reason == Reason.USER_ERROR and not isinstance(error, ProgramFailed):
        return error
    return error.__cause__ if failure.reason == "CodeError" else None


def _failure(error: BaseException, workdir: Workdir) -> Failure:
    position = explain.position(workdir.progress)
    at = f" at {position}" if position else ""
    match error:
        case OutputLost():
            reason = (
                Reason.SCHEMA_WIDENED if isinstance(error, SchemaWidened) else Reason.OUTPUT_LOST
            )
            return Failure(reason, str(error), lost=str(IndexSet(error.tasks)), stage=error.stage)
        case BadPair() | CodeError() | LimitExceeded() if not isinstance(error, LateBadPair):
            line = explain.user_line(error, workdir.local.code, own_files_only=True)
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
            return disk_full(workdir.local.root)
        case DiskError() | OSError(errno=errno.EFBIG | errno.EDQUOT):
            return Failure(Reason.DISK_FULL, f"a temporary file failed: {error.strerror}")
        case _:
            return Failure(Reason.USER_ERROR, explain.exception(error, workdir.local.code) + at)
