"""A Parquet table that is built a partition at a time. Its parts must agree on each column's type.

A reader takes the types from one part and casts the others, so 2 in one and 2.6 in the next is 3.
"""

import posixpath
import shlex
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from podreduce.common.concurrency import overlapped
from podreduce.common.messages import brief
from podreduce.errors import JobError, TypeConflict
from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.arrow.type_names import type_name
from podreduce.io.formats.parquet.reader import schema_of
from podreduce.io.outputs.folder import Contents, intact_parts
from podreduce.io.outputs.reading import open_part
from podreduce.storage import Store

_MOST_COLUMNS_NAMED = 4


class KeptColumns:
    """The columns of the parts that stay in a table. Raises `JobError` if those disagree."""

    def __init__(self, store: Store, folder: str, parts: Sequence[str]) -> None:
        self._folder = folder
        self._types: dict[str, Any] = {}
        self._first_in: dict[str, str] = {}  # by column: a part that has it
        for part, field in _columns_in(store, folder, parts):
            self._first_in.setdefault(field.name, part)
            if self._types.setdefault(field.name, field.type) != field.type:
                advised = {field.name: _for_both(self._types[field.name], field.type)}
                raise self._conflict(advised, field.type, f"in {part}")

    @classmethod
    def beside(
        cls, store: Store, contents: Contents, columns: Sequence[str], replaced: Collection[str]
    ) -> "KeptColumns":
        """`replaced` are the folders of the partitions that do not stay."""
        parts = intact_parts(contents, columns, "parquet")
        return cls(
            store, contents.folder, [p for p in parts if posixpath.dirname(p) not in replaced]
        )

    @property
    def schema(self) -> bytes:
        return schemas.serialized(self._types)

    def require_agreement(self, schema: bytes) -> None:
        """`schema` is that of new parts, as they were written."""
        if differing := [
            field.name
            for field in schemas.deserialized(schema)
            if field.name in self._types
            and self._types[field.name] not in (field.type, schemas.storable(field.type))
        ]:
            raise self.refusal(schema, differing)

    def refusal(self, own: bytes, columns: Sequence[str]) -> JobError:
        kind = schemas.deserialized(own)
        needed = {name: schemas.storable(kind.field(name).type) for name in columns}
        # Values that did not fit a wider type, such as large ints in a double, need their own.
        wider = {name: _for_both(self._types[name], needed[name]) for name in columns}
        advised = {n: needed[n] if wider[n] == self._types[n] else wider[n] for n in columns}
        return self._conflict(
            advised, needed[columns[0]], "in this job's rows, which do not fit that"
        )

    def _conflict(self, advised: dict[str, Any], other: Any, where: str) -> JobError:
        """The first of the `advised` columns has the type `other` there."""
        column = next(iter(advised))
        kept = self._types[column]
        message = (
            f"The column {brief(column)} is {kept} in {self._first_in[column]}, but {other} "
            f"{where}. The table is unchanged. If the job is at fault, fix its values or give it "
            "a `schema`, and resume it with --code."
        )
        names = [n for n in advised if _may_become(self._types[n], advised[n])]
        if not names:
            return TypeConflict(message)
        words = [w for n in names[:_MOST_COLUMNS_NAMED] for w in (n, type_name(advised[n]))]
        words = ["--", *words] if any(name.startswith("-") for name in names) else words
        return TypeConflict(
            f"{message} Otherwise rewrite the table, if its values can all take that type, "
            "and then resume the job: " + shlex.join(["podreduce", "retype", self._folder, *words])
        )


def likely_columns(store: Store, contents: Contents, columns: Sequence[str]) -> bytes | None:
    """The table's schema for tasks to start from, before it is known which partitions stay."""
    one_of_each = {posixpath.dirname(p): p for p in intact_parts(contents, columns, "parquet")}
    try:
        found = list(_columns_in(store, contents.folder, list(one_of_each.values())))
    except JobError:  # another job may be replacing a part just now
        return None
    return schemas.serialized({field.name: field.type for _, field in found}) if found else None


def _columns_in(store: Store, folder: str, parts: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """The fields of each distinct schema, with the first part that has it."""
    seen = set()
    found = overlapped(lambda part: schema_of(open_part(store, f"{folder}/{part}")), parts)
    for part, schema in zip(parts, found, strict=True):
        if schema not in seen:
            seen.add(schema)
            yield from ((part, field) for field in schemas.deserialized(schema))


def _for_both(kept: Any, other: Any) -> Any:
    return schemas.merged(kept, other) if schemas.have_common_type(kept, other) else other


def _may_become(kept: Any, other: Any) -> bool:
    """Whether `retype` has a way from one type to the other."""
    is_flat = not (kept.num_fields or other.num_fields)
    was_empty = str(kept) == "map<string, null>"  # as dicts with no keys are stored
    return is_flat or was_empty or schemas.have_common_type(kept, other)
