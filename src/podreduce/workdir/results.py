"""The files that tasks have stored for later stages, and a seal's list of those it has picked."""

from typing import NamedTuple

from msgspec import Struct

from podreduce.errors import OutputLost
from podreduce.shuffle import Segment
from podreduce.spec.names import WorkKind, task_name
from podreduce.storage import NotFound
from podreduce.storage.documents import Document, Unreadable, load
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import Counters
from podreduce.workdir.layout import file_in
from podreduce.workdir.stages import Dataset, Size, Stage


class Maker(NamedTuple):
    """The task that has stored something."""

    stage: int
    task: int
    name: str  # for messages

    def lost(self) -> OutputLost:
        message = f"The output of {self.name} is missing or damaged"
        return OutputLost(message, [self.task], self.stage)


class ResultFolder(NamedTuple):
    """Where the files of one dataset are, and whose tasks made them."""

    url: str
    stage: int
    kind: WorkKind
    label: str
    first_task: int = 0  # of a branch, among the tasks that ran with it

    def url_of(self, name: str) -> str:
        return file_in(self.url, name)

    def maker(self, task: int) -> Maker:
        return Maker(self.stage, task, task_name(self.kind, self.label, self.first_task + task))


class Stored(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One task's file of one dataset."""

    name: str  # for `Scratch.result_file`
    size: Size
    task: int = 0  # the seal sets it
    checksum: str = ""  # with a cache
    # For a shuffle:
    sizes: list[
        int
    ] = []  # of each partition, unless M × R is so large that only the footer has them
    origin: str | None = None  # the name of the input or the step that was mapped
    key_kinds: list[str] = []
    # For a step's pairs:
    segments: list[Segment] = []
    row_type: bytes | None = None  # if a later step takes them as tables
    samples: dict[int, str] = {}  # like `name`, by the step whose total order needs it


class UsesFile(NamedTuple):
    """Where the list is of what an attempt has read besides its input."""

    digest: str
    url: str


class StageResults(Document, frozen=True, kw_only=True):
    """A seal's list of the files and counters of the attempts that it has picked."""

    counters: Counters
    files: dict[Dataset, list[Stored]]  # in the order of the input
    uses: list[UsesFile] = []  # each different list of its tasks


def read_results(workdir: Workdir, stage: Stage) -> StageResults:
    try:
        return load(workdir.store, workdir.scratch.stage_results(stage.seal), StageResults)
    except (NotFound, Unreadable) as error:
        raise OutputLost(str(error), (), stage.number) from None
