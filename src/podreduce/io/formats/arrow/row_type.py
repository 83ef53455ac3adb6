"""The Arrow type of a step's pairs, for a later step that takes them with `mr.tables`."""

from collections.abc import Iterable
from typing import Any

from podreduce.errors import LateBadPair
from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.arrow.arrays import to_array
from podreduce.io.formats.arrow.schemas import MISFITS
from podreduce.io.formats.faults import Unwritable
from podreduce.io.formats.rows import as_row
from podreduce.shuffle import unpack_pairs


class RowType:
    """The one Arrow type that holds all the pairs of a task, as the rows of a table.

    How the next step's rows are divided into tables depends on the split size, and so would any
    types inferred from each table. So the seal merges all tasks' row types, and every table that
    the next step's `mr.tables` gets has the result.
    """

    def __init__(self) -> None:
        self._kind: Any = None

    def note(self, block: bytes) -> None:
        try:
            found = to_array(list(map(as_row, *unpack_pairs(block)))).type
            self._kind = found if self._kind is None else schemas.merged(self._kind, found)
        except MISFITS as error:
            raise _no_table(error) from None

    def serialized(self) -> bytes | None:
        return None if self._kind is None else schemas.serialized(self._kind)


def common_row_type(of_tasks: Iterable[bytes | None]) -> bytes | None:
    try:
        return schemas.merge_serialized(of_tasks)
    except Unwritable as error:
        raise _no_table(error) from None


def _no_table(cause: Exception) -> LateBadPair:
    return LateBadPair(
        f"the next step's mr.tables cannot take these pairs as rows: {cause}. The key is a column "
        "too, and each column needs one type."
    )
