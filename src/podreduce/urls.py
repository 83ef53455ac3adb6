"""A location is `s3://bucket/key` or a path on this machine."""

import os
import re


def is_remote(url: str) -> bool:
    return url.startswith("s3://")


def with_s3_scheme(typed: str) -> str:
    """Hadoop and Spark write `s3a://` for the same thing."""
    return re.sub("^s3a://", "s3://", typed)


def absolute(typed: str | os.PathLike[str]) -> str:
    url = with_s3_scheme(os.fspath(typed))
    return url if is_remote(url) else os.path.abspath(os.path.expanduser(url))


def location(typed: str) -> str:
    """An output folder as a spec holds it."""
    return absolute(typed).rstrip("/") or "/"


def cannot_be_a_name(typed: str) -> bool:
    """Whether a word on the command line must be a path, since no job can have that name."""
    return "/" in typed or typed in (".", "..")
