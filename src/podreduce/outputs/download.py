"""Copying a finished output to this machine."""

from podreduce.concurrency import overlapped
from podreduce.outputs.folder import require_free
from podreduce.outputs.lease import Lease
from podreduce.outputs.publishing import Intent, publish
from podreduce.outputs.result import Result
from podreduce.outputs.success import read_result, read_summary
from podreduce.store import Pending, Store


def copy_output(store: Store, source: str, target: str, overwrite: bool) -> Result:
    """Copy a finished output to a local folder, which changes only once every part is there."""
    summary = read_summary(store, source)
    replaces = require_free(store, target, overwrite)
    uploads = [store.begin_upload(f"{target}/{name}", summary.uid) for name in summary.parts]

    def copy(task: int) -> Pending:
        for chunk in store.stream(f"{source}/{summary.parts[task]}"):
            uploads[task].write(chunk)
        return uploads[task].finish()

    try:
        copied = dict(enumerate(overlapped(copy, range(len(uploads)))))
        intent = Intent(
            folder=target, overwrite=overwrite, replaces=replaces, summary=summary, uploads=copied
        )
        with Lease(store, target, summary.job) as lease:
            publish(store, lease, intent, False, lambda: None)
    finally:
        for upload in uploads:
            store.abort(upload.pending)
    return read_result(store, target)
