"""A map task's result as the cache keeps it, and which results a plan has chosen to reuse."""

from msgspec import Struct

from podreduce.store.documents import Document
from podreduce.workdir.tally import Tally


class KeptFile(Struct, frozen=True):
    """A file of an output. Its name there depends on the job, so only the folder is kept."""

    suffix: int  # of its name in the cache
    folder: str
    number: int | None  # among the task's files in that folder, with `maxFileSize`
    crc: int


class KeptFiles(Struct, frozen=True):
    files: list[KeptFile]
    schema: bytes | None
    stored: bytes | None = None


class CachedResult(Document, frozen=True, kw_only=True):
    tally: Tally
    sizes: list[int]
    output_bytes: int | None
    key_kinds: list[str]
    input_name: str | None
    outputs: dict[str, KeptFiles]
    row_type: bytes | None = None


class Reuse(Document, frozen=True, kw_only=True):
    positions: list[int]  # of each map task's shard in the input
    results: list[str]  # for the first tasks: the URL of a `CachedResult`
