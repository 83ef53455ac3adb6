"""Storage behind one small interface, `Store`: S3, a local folder, and the web for inputs."""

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
