"""What stands in `Entry.etag` for a file on the web or on Hugging Face."""

import json
from typing import NamedTuple, Self

from podreduce.common.urls import is_hub, is_web

UNPROBED = "unprobed"  # the plan has not asked about the file, and has guessed its size
HEAD_BYTES = 64 << 10


class WebVersion(NamedTuple):
    """`tag` and `time` are the server's marks, if they are worth anything."""

    size: int | None
    tag: str = ""
    time: str = ""
    head: str = ""  # a digest of the first HEAD_BYTES
    fresh: str = ""  # its time, if that was the time of the answer, as a generated file's is

    @classmethod
    def parse(cls, etag: str) -> Self:
        return cls(*json.loads(etag))

    def __str__(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @property
    def mark(self) -> str:
        return self.tag or self.time

    @property
    def is_all_head(self) -> bool:
        return bool(self.head) and self.size is not None and self.size <= HEAD_BYTES


class HubVersion(NamedTuple):
    content: str  # Git's name for the file's bytes
    size: int
    commit: str

    @classmethod
    def parse(cls, etag: str) -> Self:
        content, size, commit = etag.split()
        return cls(content, int(size), commit)

    def __str__(self) -> str:
        return f"{self.content} {self.size} {self.commit}"


def lasting_version(url: str, etag: str) -> str | None:
    """What stays the same from job to job for as long as the bytes do. None if nothing tells."""
    if is_hub(url):
        return HubVersion.parse(etag).content
    if not is_web(url):
        return etag
    version = WebVersion(None) if etag == UNPROBED else WebVersion.parse(etag)
    return etag if version.mark or version.is_all_head else None
