"""Giving a column of a Parquet table another type, in every part and in one commit."""

import posixpath
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from podreduce.common.concurrency import overlapped
from podreduce.common.messages import brief
from podreduce.errors import JobError, TypeConflict
from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.faults import Unwritable
from podreduce.io.formats.names import REPLACING, format_of
from podreduce.io.formats.parquet.reader import schema_of
from podreduce.io.formats.parquet.rewriting import rewrite
from podreduce.io.outputs.folder import Contents, Replacing, contents_of
from podreduce.io.outputs.lease import leases_on
from podreduce.io.outputs.path_checks import require_real_folders
from podreduce.io.outputs.reading import open_part
from podreduce.io.summary import Summary
from podreduce.spec.names import SUCCESS
from podreduce.storage import Pending, Store, temporary_stamp
from podreduce.storage.documents import save

_PARTS_AT_ONCE = 4


def retype(store: Store, folder: str, types: Mapping[str, Any]) -> int:
    """Rewrites the parts whose types change, and returns how many. One misfit changes nothing."""
    _summary_of(contents_of(store, folder))  # or the lease would make a folder that is not there
    with leases_on(store, [folder], "retype", uuid.uuid4().hex) as leases, ExitStack() as pending:
        store.sweep(folder)
        contents = contents_of(store, folder)
        summary = _summary_of(contents)
        kinds = _new_columns(store, folder, sorted(set(summary.parts) & set(contents.files)), types)
        partitions = set(map(posixpath.dirname, kinds))
        require_real_folders(folder, partitions)

        def rewritten(part: str) -> Pending:
            upload = store.begin_upload(f"{folder}/{part}", temporary_stamp())
            pending.callback(store.abort, upload.pending)
            try:
                with open_part(store, upload.pending.url).open() as file:
                    rewrite(file, kinds[part], upload.write, _as_asked)
            except Unwritable as error:
                raise TypeConflict(
                    f"{part} cannot be rewritten: {error}. The table is unchanged."
                ) from None
            store.sync_upload(finished := upload.finish())
            return finished

        uploads = list(overlapped(rewritten, kinds, _PARTS_AT_ONCE))
        # Each part keeps its name and its rows, so all stay intact if this is interrupted.
        kept = [] if summary.is_empty else summary.parts
        record = Replacing(uid=summary.uid, kept=kept, partitions=[], earlier=summary)
        leases[folder].check()
        save(store, f"{folder}/{REPLACING}", record, durably=True)
        store.delete([f"{folder}/{SUCCESS}"])
        for upload in uploads:
            leases[folder].check()
            store.complete(upload)
        store.sync([folder, *(f"{folder}/{name}" for name in partitions)])
        leases[folder].check()
        save(store, f"{folder}/{SUCCESS}", summary, durably=True)
        store.delete([f"{folder}/{REPLACING}"])
    return len(uploads)


def _summary_of(contents: Contents) -> Summary:
    unfinished = contents.replacing
    if unfinished and unfinished.partitions:
        raise JobError(
            "WrongCall",
            f"A job was interrupted while it replaced {unfinished.partitions[0]} in "
            f"{contents.folder}. Resume that job or run it again first.",
        )
    summary = contents.latest_summary
    if not summary or {format_of(part) for part in summary.parts} != {"parquet"}:
        raise JobError("WrongCall", f"{contents.folder} is not a job's Parquet output")
    return summary


def _new_columns(
    store: Store, folder: str, parts: list[str], types: Mapping[str, Any]
) -> dict[str, Any]:
    """The new columns, as a struct, of each part that must change."""
    import pyarrow as pa

    found = overlapped(lambda part: schema_of(open_part(store, f"{folder}/{part}")), parts)
    old = dict(zip(parts, map(schemas.deserialized, found), strict=True))
    if unknown := types.keys() - {field.name for kind in old.values() for field in kind}:
        raise JobError("WrongCall", f"No part of {folder} has the column {min(unknown)!r}")
    new = {
        part: pa.struct(field.with_type(types.get(field.name, field.type)) for field in kind)
        for part, kind in old.items()
    }
    return {part: kind for part, kind in new.items() if kind != old[part]}


def _as_asked(array: Any, kind: Any) -> Any:
    """Converts an array. Unlike a job, it also casts between kinds of value if nothing is lost."""
    import pyarrow as pa

    if array.type == pa.map_(pa.string(), pa.null()) and not len(array.keys):
        array = pa.array([None if row is None else {} for row in array.to_pylist()], pa.struct([]))
    if array.type.num_fields or kind.num_fields or schemas.have_common_type(array.type, kind):
        return schemas.converted(array, kind)
    try:
        cast = array.cast(kind)
        back = array if kind == pa.string() else cast.cast(array.type)
    except schemas.MISFITS as error:
        raise Unwritable(str(error)) from None
    if back is not array and not back.equals(array):
        was, now = next((a, b) for a, b in zip(array, back, strict=True) if a != b)
        raise Unwritable(f"{brief(was.as_py())} would change to {brief(now.as_py())}")
    return cast
