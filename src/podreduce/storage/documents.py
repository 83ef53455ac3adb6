"""Reading and writing the versioned JSON documents that attempts leave for each other."""

from functools import cache
from typing import TypeVar

import msgspec
from msgspec import Struct

from podreduce.errors import JobError
from podreduce.storage import Store


class Document(Struct, frozen=True, kw_only=True):
    """The base of stored JSON documents.

    A subclass increases the default of `version` when an older podreduce would misread it.
    """

    version: int = 1


class Unreadable(JobError):
    """A stored document is damaged, or has a newer version than this podreduce reads."""

    def __init__(self, message: str) -> None:
        super().__init__("Unreadable", message)


D = TypeVar("D", bound=Document)


def save(store: Store, url: str, document: Document, *, durably: bool = False) -> None:
    (store.put_durably if durably else store.put)(url, msgspec.json.encode(document))


def load(store: Store, url: str, kind: type[D]) -> D:
    return parse(url, store.get(url), kind)


def parse(url: str, data: bytes, kind: type[D]) -> D:
    if (version := version_of(url, data)) > _latest_version(kind):
        raise Unreadable(f"{url} has format version {version}; upgrade podreduce to read it")
    return _decoded(url, data, kind)


def version_of(url: str, data: bytes) -> int:
    return _decoded(url, data, Document).version


def _decoded(url: str, data: bytes, kind: type[D]) -> D:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Unreadable(f"{url} is damaged or is not podreduce's: {error}") from None


@cache  # msgspec evaluates every annotation again
def _latest_version(kind: type[Document]) -> int:
    return int(next(f.default for f in msgspec.structs.fields(kind) if f.name == "version"))
