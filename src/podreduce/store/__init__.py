"""Object storage behind one small interface: S3, and a local folder."""

from podreduce.store.base import (
    Changed,
    Entry,
    NotFound,
    Pending,
    Store,
    StoreError,
    Unavailable,
    Upload,
    Writer,
)
from podreduce.store.router import Router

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
]
