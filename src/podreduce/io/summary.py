"""The format of `_SUCCESS`, which a commit writes and which later jobs read with their input."""

import time

from msgspec import Struct

from podreduce.common.messages import brief
from podreduce.io.formats.named import checked_name
from podreduce.io.formats.names import is_part_name
from podreduce.spec.metrics import StepTotals
from podreduce.spec.names import SUCCESS
from podreduce.storage import Store
from podreduce.storage.documents import Document, load


class JobRun(Struct, frozen=True):
    """A run of a job that has written an output, or some partitions of one."""

    uid: str
    job: str = ""
    started: float = 0  # seconds since 1970, or 0 if that is not known

    def is_later_than(self, started: float) -> bool:
        """Whether it started later. A time in the future is from a wrong clock, and is ignored."""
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
    notes: list[str] = []  # on what was reused, fixed code, and partitions
    # With `overwritePartitions`: the UID of the job that wrote each, and those this job replaced.
    writers: dict[str, str] = {}
    replaced: list[str] | None = None
    runs: dict[str, JobRun] = {}  # those jobs, by UID
    is_empty: bool = False  # its one part has no rows, and is there so that readers find a file
    format: str = ""  # unknown for the outputs of 0.1.0
    steps: list[StepTotals] = []

    @property
    def _has_user_names(self) -> bool:
        return self.format in ("files", "custom")

    @property
    def user_named_files(self) -> list[str]:
        """The parts, if the job chose their names or their suffix."""
        return self.parts if self._has_user_names else []

    @property
    def writer(self) -> JobRun:
        return JobRun(self.uid, self.job, self.started)

    def writer_of(self, partition: str) -> JobRun:
        if self.replaced is None:  # this job wrote the whole output
            return self.writer
        uid = self.writers.get(partition, "")
        return self.runs.get(uid) or JobRun(uid)

    def __post_init__(self) -> None:
        for part in self.parts:
            if self._has_user_names:
                checked_name(part)
            elif not is_part_name(part):  # it could lead out of the folder
                raise ValueError(f"{brief(part)} is not the name of a part")


def read_summary(store: Store, folder: str) -> Summary:
    return load(store, f"{folder}/{SUCCESS}", Summary)
