"""A location is `s3://bucket/key`, a path on this machine, or for an input a web address.

An input on Hugging Face is `hf://datasets/OWNER/NAME/path`.
"""

import os
import re
from typing import NamedTuple

_HUB_PATH = re.compile(
    r"(hf://datasets/(\w[\w.-]*/\w[\w.-]*)(?:@(refs/(?:convert|pr)/[\w.-]+|[^/]+))?)(?:/(.*))?",
    re.ASCII | re.DOTALL,
)


class HubPath(NamedTuple):
    """The parts of an `hf://` URL."""

    root: str  # the URL up to the path
    dataset: str
    revision: str
    path: str


def is_s3(url: str) -> bool:
    return url.startswith("s3://")


def is_web(url: str) -> bool:
    return url.startswith(("https://", "http://"))


def is_hub(url: str) -> bool:
    return url.startswith("hf://")


def is_read_only(url: str) -> bool:
    return is_web(url) or is_hub(url)


def is_remote(url: str) -> bool:
    return is_s3(url) or is_read_only(url)


def hub_path(url: str) -> HubPath:
    if not (parts := _HUB_PATH.fullmatch(url)):
        raise ValueError(f"{url!r} does not begin with hf://datasets/OWNER/NAME")
    # `~parquet` is what DuckDB and Polars call the Hub's own conversion.
    revision = {None: "main", "~parquet": "refs/convert/parquet"}.get(parts[3], parts[3])
    return HubPath(parts[1], parts[2], revision, parts[4] or "")


def without_query(url: str) -> str:
    return re.split("[?#]", url)[0] if is_web(url) else url


def shown_url(url: str) -> str:
    """A link without its password and its query, which may be a secret signature."""
    return re.sub("^(https?://)[^/]*@", r"\1", without_query(url))


def may_be_signed(url: str) -> bool:
    return shown_url(url) != url


def without_queries(text: str) -> str:
    """Removes passwords and queries from the links in text, such as a library's error."""
    return re.sub(r"(/[^\s?]*)\?\S+", r"\1", re.sub(r"(https?://)[^\s/]*@", r"\1", text))


def with_s3_scheme(typed: str) -> str:
    """Turns Hadoop's `s3a://` into `s3://`, and drops the spaces before a pasted link."""
    return re.sub("^s3a://", "s3://", re.sub(r"^\s+(?=\w+://)", "", typed))


def absolute(typed: str | os.PathLike[str]) -> str:
    url = with_s3_scheme(os.fspath(typed))
    return url if is_remote(url) else os.path.abspath(os.path.expanduser(url))


def location(typed: str) -> str:
    """An output folder as a spec holds it."""
    return absolute(typed).rstrip("/") or "/"


def cannot_be_a_name(typed: str) -> bool:
    """Whether a word on the command line must be a path, since no job can have that name."""
    return "/" in typed or typed in (".", "..")


def in_utf8(path: str) -> str:
    """A file's name need not be UTF-8. Its other bytes are shown as in a URL: `caf%E9.txt`."""
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", path)


def require_plain_name(name: str) -> None:
    """A name that was read from a store must not lead out of the folder that it is joined to."""
    if name in ("", ".", "..") or re.search(r"[/\\\0]", name):
        raise ValueError(f"{name!r} is not a plain name")
