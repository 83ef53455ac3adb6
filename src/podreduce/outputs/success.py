"""`_SUCCESS`, which says that an output is whole and what it holds."""

from podreduce.formats.names import is_part_name
from podreduce.messages import brief
from podreduce.outputs.result import Result
from podreduce.store import Store
from podreduce.store.documents import Document, load

SUCCESS = "_SUCCESS"


class Summary(Document, frozen=True, kw_only=True):
    """The content of `_SUCCESS`."""

    job: str
    uid: str
    parts: list[str]  # names in the folder
    counters: dict[str, int]
    skipped: list[str] = []
    warnings: list[str] = []

    def __post_init__(self) -> None:
        for part in self.parts:
            if not is_part_name(part):  # it could lead out of the folder
                raise ValueError(f"{brief(part)} is not the name of a part")


def read_summary(store: Store, folder: str) -> Summary:
    return load(store, f"{folder}/{SUCCESS}", Summary)


def read_result(store: Store, folder: str) -> Result:
    summary = read_summary(store, folder)
    parts = [f"{folder}/{name}" for name in summary.parts]
    return Result(folder, parts, summary.counters, summary.skipped, summary.warnings)
