"""The versions that `Entry.etag` holds for files on the web and on Hugging Face."""

import json
from typing import NamedTuple, Self

from podreduce.common.urls import is_hub, is_web

UNPROBED = "unprobed"  # the plan has not asked about the file, and has guessed its size
HEAD_BYTES = 64 << 10


class WebVersion(NamedTuple):
    """What identifies one version of a file on the web.

    `tag` and `time` are HTTP's validators, `ETag` and `Last-Modified`. They are empty where the
    server's cannot be trusted.
    """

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
    def validator(self) -> str:
        return self.tag or self.time

    @property
    def is_all_head(self) -> bool:
        """Whether the digest in `head` covers the whole file."""
        return bool(self.head) and self.size is not None and self.size <= HEAD_BYTES


class HubVersion(NamedTuple):
    """What identifies one version of a file on Hugging Face."""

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
    """A version that is the same in every job while the bytes are, or None if there is none."""
    if is_hub(url):
        return HubVersion.parse(etag).content
    if not is_web(url):
        return etag
    version = WebVersion(None) if etag == UNPROBED else WebVersion.parse(etag)
    return etag if version.validator or version.is_all_head else None
