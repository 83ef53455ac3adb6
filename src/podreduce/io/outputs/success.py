"""Finding out from `_SUCCESS` whether a folder holds a job's output, and what its result is."""

from contextlib import suppress

from podreduce.errors import JobError
from podreduce.io.outputs.result import Result
from podreduce.io.summary import Summary, read_summary
from podreduce.storage import NotFound, Store
from podreduce.storage.documents import Unreadable


def read_result(store: Store, folder: str) -> Result:
    return result_of(read_summary(store, folder), folder)


def result_of(summary: Summary, folder: str) -> Result:
    own = [name for name, uid in summary.writers.items() if uid == summary.uid]
    return Result(
        folder,
        [f"{folder}/{name}" for name in summary.parts],
        summary.counters,
        summary.skipped,
        summary.warnings,
        summary.outputs,
        summary.notes,
        None if summary.replaced is None else own,
        summary.format,
        summary.uid,
        summary.steps,
    )


def own_summary(store: Store, folder: str, uid: str) -> Summary | None:
    """The folder's `_SUCCESS` if the job `uid` was the last to write there, or else None."""
    with suppress(NotFound, Unreadable):
        if (summary := read_summary(store, folder)).uid == uid:
            return summary
    return None


def summary_with_output_of(store: Store, folder: str, uid: str) -> Summary | None:
    """The folder's `_SUCCESS` if it holds that job's output, or some of its partitions."""
    with suppress(NotFound, Unreadable):
        summary = read_summary(store, folder)
        if uid == summary.uid or uid in summary.writers.values():
            return summary
    return None


def holds_output_of(store: Store, folder: str, uid: str) -> bool:
    return summary_with_output_of(store, folder, uid) is not None


def output_gone(job: str, folder: str) -> JobError:
    return JobError(
        "OutputGone", f"The output of {job} in {folder} has since been replaced or removed"
    )
