"""`_SUCCESS`, which says that an output is whole and what it holds."""

from contextlib import suppress

from podreduce.formats.names import is_part_name
from podreduce.messages import brief
from podreduce.outputs.result import Result
from podreduce.store import NotFound, Store
from podreduce.store.documents import Document, Unreadable, load

SUCCESS = "_SUCCESS"


class Summary(Document, frozen=True, kw_only=True):
    """The content of `_SUCCESS`."""

    job: str
    uid: str
    parts: list[str]  # names in the folder
    counters: dict[str, int]
    skipped: list[str] = []
    warnings: list[str] = []
    outputs: dict[str, str] = {}  # the folders of the job's named outputs
    notes: list[str] = []  # on what was reused, and on mended code

    def __post_init__(self) -> None:
        for part in self.parts:
            if not is_part_name(part):  # it could lead out of the folder
                raise ValueError(f"{brief(part)} is not the name of a part")


def read_summary(store: Store, folder: str) -> Summary:
    return load(store, f"{folder}/{SUCCESS}", Summary)


def read_result(store: Store, folder: str) -> Result:
    summary = read_summary(store, folder)
    parts = [f"{folder}/{name}" for name in summary.parts]
    return Result(
        folder,
        parts,
        summary.counters,
        summary.skipped,
        summary.warnings,
        summary.outputs,
        summary.notes,
    )


def own_summary(store: Store, folder: str, uid: str) -> Summary | None:
    """None unless the folder holds that job's whole output."""
    with suppress(NotFound, Unreadable):
        if (summary := read_summary(store, folder)).uid == uid:
            return summary
    return None


def holds_output_of(store: Store, folder: str, uid: str) -> bool:
    return own_summary(store, folder, uid) is not None
