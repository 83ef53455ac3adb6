"""Copying a finished output to this machine."""

from podreduce.concurrency import overlapped
from podreduce.outputs.folder import require_free
from podreduce.outputs.lease import Lease
from podreduce.outputs.publishing import Intent, publish
from podreduce.outputs.result import Result
from podreduce.outputs.success import read_result, read_summary
from podreduce.store import Pending, Router, Store


def copy_output(remote: Store, source: str, target: str, overwrite: bool) -> Result:
    """Copy a finished output to a local folder, which changes only once every part is there."""
    store, summary = Router(), read_summary(remote, source)
    replaces = require_free(store, target, overwrite)
    uploads = [store.begin_upload(f"{target}/{name}", summary.uid) for name in summary.parts]

    def copy(task: int) -> Pending:
        for chunk in remote.stream(f"{source}/{summary.parts[task]}"):
            uploads[task].write(chunk)
        store.sync_upload(part := uploads[task].finish())
        return part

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
