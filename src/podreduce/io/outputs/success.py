"""`_SUCCESS`, which says that an output is whole and what it holds."""

import time
from contextlib import suppress

from msgspec import Struct

from podreduce.common.messages import brief
from podreduce.errors import JobError
from podreduce.io.formats.named import checked_name
from podreduce.io.formats.names import is_part_name
from podreduce.io.outputs.result import Result
from podreduce.spec.names import SUCCESS
from podreduce.storage import NotFound, Store
from podreduce.storage.documents import Document, Unreadable, load


class Writer(Struct, frozen=True):
    """A run that has written an output, or some partitions of one."""

    uid: str
    job: str = ""
    started: float = 0  # seconds since 1970, or 0 if that is not known

    def is_later_than(self, started: float) -> bool:
        """A time in the future is from a wrong clock, and must not block every run until then."""
        return 0 < started < self.started <= time.time()


class Summary(Document, frozen=True, kw_only=True):
    """The content of `_SUCCESS`."""

    job: str
    uid: str
    parts: list[str]  # names in the folder
    counters: dict[str, int]
    started: float = 0
    skipped: list[str] = []  # each one's position, and the type of its error
    warnings: list[str] = []
    outputs: dict[str, str] = {}  # the folders of the job's named outputs
    notes: list[str] = []  # on what was reused, mended code, and partitions
    # With `overwritePartitions`: the UID of the job that wrote each, and those this job replaced.
    writers: dict[str, str] = {}
    replaced: list[str] | None = None
    runs: dict[str, Writer] = {}  # those jobs, by UID
    is_empty: bool = False  # its one part has no rows, and is there so that readers find a file
    format: str = ""  # unknown for the outputs of 0.1.0

    @property
    def has_users_names(self) -> bool:
        return self.format in ("files", "custom")

    @property
    def writer(self) -> Writer:
        return Writer(self.uid, self.job, self.started)

    def writer_of(self, partition: str) -> Writer:
        if self.replaced is None:  # this job wrote the whole output
            return self.writer
        uid = self.writers.get(partition, "")
        return self.runs.get(uid) or Writer(uid)

    def __post_init__(self) -> None:
        for part in self.parts:
            if self.has_users_names:
                checked_name(part)
            elif not is_part_name(part):  # it could lead out of the folder
                raise ValueError(f"{brief(part)} is not the name of a part")


def read_summary(store: Store, folder: str) -> Summary:
    return load(store, f"{folder}/{SUCCESS}", Summary)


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
    )


def own_summary(store: Store, folder: str, uid: str) -> Summary | None:
    """None unless that job is the last that wrote to the folder."""
    with suppress(NotFound, Unreadable):
        if (summary := read_summary(store, folder)).uid == uid:
            return summary
    return None


def summary_with_output_of(store: Store, folder: str, uid: str) -> Summary | None:
    """In a table, later jobs may have written other partitions since."""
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
