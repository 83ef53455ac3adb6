"""Fitting new rows to the columns of an existing table.

When a job replaces only some partitions of a table, the other parts are kept as they are. So new
rows are written in the kept parts' types, as long as no value changes. A kept column whose type
cannot hold some new value is called a misfit.
"""

from collections.abc import Container, Iterable
from typing import Any

from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.faults import Unwritable


def beside_kept(own: Any, kept: Any, misfits: Container[str] = ()) -> Any:
    """Returns the kept columns in their kept types, followed by the other columns of `own`.

    All three are structs. A column that is named in `misfits` has its type from `own`.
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
    """Returns the kept columns whose type cannot hold some value. `own` is the batches' type."""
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
    """Returns the kept columns that some task reported as a misfit in their present type."""
    tried = [field for each in set(filter(None, reported)) for field in schemas.deserialized(each)]
    return [
        column.name
        for column in schemas.deserialized(kept)
        if any((field.name, field.type) == (column.name, column.type) for field in tried)
    ]


def schema_beside(own: bytes, kept: bytes, misfits: Container[str] = ()) -> bytes:
    """The same as `beside_kept`, for serialized schemas."""
    kind = beside_kept(schemas.deserialized(own), schemas.deserialized(kept), misfits)
    return schemas.serialized(kind)
