"""Fitting new rows to the columns of a table's other parts, so that all parts agree."""

from collections.abc import Container, Iterable
from typing import Any

from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.faults import Unwritable


def beside_kept(own: Any, kept: Any, misfits: Container[str] = ()) -> Any:
    """The kept columns in their kept types, and then the rows' other columns. All are structs.

    A column among `misfits` has its own type.
    """
    import pyarrow as pa

    fields = {field.name: field for field in own}
    first = []
    for column in kept:
        field = fields.pop(column.name, column.with_nullable(True))
        is_own = column.name in misfits or field.type == column.type
        first.append(field if is_own else field.with_type(column.type))
    return pa.struct([*first, *fields.values()])


def misfits_among(batches: Iterable[Any], own: Any, kept: Any) -> list[Any]:
    """The kept columns whose type cannot hold some value. `own` holds those of all the batches."""
    kinds = {field.name: field.type for field in own}
    doubtful = {
        field.name: field for field in kept if kinds.get(field.name, field.type) != field.type
    }
    misfits = []
    for batch in batches if doubtful else ():
        for name in doubtful.keys() & {field.name for field in batch.type}:
            try:
                schemas.converted(batch.field(name), doubtful[name].type)
            except Unwritable:
                misfits.append(doubtful.pop(name))
    return misfits


def misfit_names(kept: bytes, reported: Iterable[bytes | None]) -> list[str]:
    """The kept columns that some task has tried in their present type, and could not fit."""
    tried = [field for each in set(filter(None, reported)) for field in schemas.deserialized(each)]
    return [
        column.name
        for column in schemas.deserialized(kept)
        if any((field.name, field.type) == (column.name, column.type) for field in tried)
    ]


def schema_beside(own: bytes, kept: bytes, misfits: Container[str] = ()) -> bytes:
    kind = beside_kept(schemas.deserialized(own), schemas.deserialized(kept), misfits)
    return schemas.serialized(kind)
