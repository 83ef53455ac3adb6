"""Keeping the ETags of a large pending upload in an object of their own.

S3 wants the ETag of every part in order to complete an upload, and not every store lists them. An
output of 50 TB has six million, which is too many for the one task that completes all its uploads.
So it reads those of one upload at a time.
"""

import zlib

import msgspec
from msgspec.structs import replace

from podreduce.errors import NotFound
from podreduce.storage.base import Pending, Store

_MOST_INLINE = 2


def without_etags(store: Store, upload: Pending, url: str) -> Pending:
    """Moves the ETags to `url` if there are many. A `Router` takes either form of the upload."""
    if len(upload.part_etags) <= _MOST_INLINE:
        return upload
    store.put(url, zlib.compress(msgspec.json.encode(upload.part_etags)))  # for its checksum
    return replace(upload, part_etags=(), etags_url=url)


def with_etags(store: Store, upload: Pending) -> Pending | None:
    """None if they are lost, so that the upload can no longer be completed."""
    if not upload.etags_url:
        return upload
    try:
        data = zlib.decompress(store.get(upload.etags_url))
    except (NotFound, zlib.error):
        return None
    return replace(upload, part_etags=msgspec.json.decode(data, type=tuple[str, ...]), etags_url="")
