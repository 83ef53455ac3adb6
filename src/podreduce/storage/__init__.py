"""Object storage behind one small interface: S3, and a local folder."""

from podreduce.errors import Changed, NotFound, StoreError, Unavailable
from podreduce.storage.base import Entry, Pending, Store, Upload, Writer, temporary_stamp
from podreduce.storage.router import Router

__all__ = [
    "Changed",
    "Entry",
    "NotFound",
    "Pending",
    "Router",
    "Store",
    "StoreError",
    "Unavailable",
    "Upload",
    "Writer",
    "temporary_stamp",
]
