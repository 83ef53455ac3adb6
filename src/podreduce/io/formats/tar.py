"""Tar files of WebDataset samples.

A sample is a series of consecutive members whose names agree up to the first dot, such as `7.jpg`
and `7.txt`. As a record, it is a dict from extension to content.
"""

import posixpath
import re
import tarfile
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from operator import itemgetter
from types import SimpleNamespace
from typing import Any, Self

from podreduce.common.progress import Place
from podreduce.common.urls import in_utf8
from podreduce.io.formats.compression import slices
from podreduce.io.formats.faults import BadInput, Unwritable, bad_pair, check_record_size
from podreduce.io.formats.file import File
from podreduce.io.formats.named import OnName, Placed, checked_name, shown_start
from podreduce.io.formats.records import Batch
from podreduce.io.formats.rows import as_bytes

_READ_BYTES = 1 << 15
_AHEAD_BYTES = 16 << 20
_OF_AN_INPUT = re.compile(
    r"(\w+://)?(?P<tar>.*?\.(tar|tgz|tbz2|txz)(\.\w+)?(#\d+)?)/", re.IGNORECASE
)
_METADATA = re.compile(r"__\w+__")  # the fields that WebDataset adds to a sample, such as __key__
_OF_A_MAC = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$)")
_GNU_NOTES = (b"V", b"D")  # a volume's label, and a folder of an incremental backup
_ADVICE = "a `read` function can take such a sample in pieces"


def read_tar(file: File) -> Iterator[Batch]:
    """Yields samples. It reads ahead, to refuse an unsorted tar before `map` gets half a sample."""
    ahead, size = deque[Batch](), 0
    for number, (name, sample) in enumerate(_samples(file), 1):
        ahead.append(Batch([f"{file.path}/{name}"], [sample], Place(file.path, "sample", number)))
        size += sum(map(len, sample.values())) + tarfile.BLOCKSIZE
        while ahead and size > _AHEAD_BYTES:
            yield ahead.popleft()
    yield from ahead


def _samples(file: File) -> Iterator[tuple[str, dict[str, bytes]]]:
    seen: dict[int, frozenset[str]] = {}  # each sample's extensions, by a hash of its name
    distinct = cache(frozenset[str])  # most samples share one set
    try:
        for name, members in groupby(_members(file), itemgetter(0)):
            sample, size = dict[str, bytes](), 0
            for _, extension, content in members:
                if extension in sample:
                    raise BadInput(f"{file.path} has two members for {name}.{extension} in a row")
                check_record_size(size := size + len(content), file.path, _ADVICE)
                sample[extension] = content
            # A name may come again with the same extensions, where two tars were joined.
            if (earlier := seen.get(hash(name))) and earlier.isdisjoint(sample):
                raise BadInput(
                    f"{file.path} has the members {name}.{min(earlier)} and {name}.{min(sample)} "
                    "apart from each other, so they would not be one sample; pack it again from "
                    "a sorted list with `tar --files-from`, or with `tar --sort=name`"
                )
            seen[hash(name)] = distinct(tuple(sample))
            yield name, sample
    except tarfile.TarError as error:
        raise _damaged(file, error) from None


def _members(file: File) -> Iterator[tuple[str, str, bytes]]:
    """Yields each member's sample name, extension and content."""
    chunks = slices(file.content(), _READ_BYTES)
    stream: Any = SimpleNamespace(read=lambda size: next(chunks, b""))
    # With `ignore_zeros`, archives that were joined by `cat` are read to the end.
    with tarfile.open(
        None, "r|", stream, _READ_BYTES, tarinfo=_strict(file), ignore_zeros=True, encoding="utf-8"
    ) as archive:
        while member := archive.next():
            vars(archive)["members"].clear()  # or it would keep every header
            path = in_utf8(posixpath.normpath(member.name).lstrip("/"))
            if member.isdir() or member.type in _GNU_NOTES or _OF_A_MAC.search(path):
                continue
            if not member.isfile() or not (content := archive.extractfile(member)):
                raise BadInput(
                    f"{file.path} has the member {path}, which is a link or a device; pack it with "
                    "`tar --dereference --hard-dereference`"
                )
            check_record_size(member.size, file.path, _ADVICE)
            folder, slash, name = path.rpartition("/")
            stem, _, extension = name.partition(".")
            yield folder + slash + stem, extension, content.read()


def _strict(file: File) -> type[tarfile.TarInfo]:
    """Returns a header class that refuses damage and truncation, which `tarfile` would ignore."""

    class Header(tarfile.TarInfo):
        follows_an_end = False

        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
            try:
                header = super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                kind = type(error).__name__  # these kinds are not public
                if kind == "EmptyHeaderError" and not Header.follows_an_end:
                    raise BadInput(
                        f"{file.path} is truncated: the end-of-archive marker is missing"
                    ) from None
                if kind not in ("EOFHeaderError", "EmptyHeaderError"):
                    raise _damaged(file, error) from None
                Header.follows_an_end = True
                raise
            Header.follows_an_end = False
            return header

    return Header


def _damaged(file: File, error: Exception) -> BadInput:
    return BadInput(f"{file.path} is truncated or damaged, or is not a tar: {error}")


class TarEncoder:
    """An encoder for one tar file. Headers have no time or owner, so the bytes are reproducible."""

    def __init__(self, on_name: OnName) -> None:
        self.records = 0
        self._on_name = on_name

    def chunks(self, pairs: Iterable[tuple[Any, Any]], chunk_bytes: int = 0) -> Iterator[bytes]:
        size = 0
        for key, value in pairs:
            try:
                own_name = checked_name(_relative(key))
                members = _members_of(own_name, value)
            except ValueError as error:
                raise bad_pair(key, value, "tar", error) from None
            placed, blocks = Placed(shown_start(value)), []
            for name in dict.fromkeys([own_name, *members]):
                self._on_name(name, placed._replace(is_file=name in members))
            for name, content in members.items():
                header = tarfile.TarInfo(name)
                header.size = len(content)
                blocks += [header.tobuf(tarfile.PAX_FORMAT, "utf-8"), content]
                blocks.append(bytes(-len(content) % tarfile.BLOCKSIZE))
            self.records += 1
            yield (chunk := b"".join(blocks))
            size += len(chunk)
        end = 2 * tarfile.BLOCKSIZE
        yield bytes(end + -(size + end) % tarfile.RECORDSIZE)


def _relative(key: Any) -> Any:
    """Makes a key from a tar input relative. It begins with that tar's path or URL."""
    if not (isinstance(key, str) and (found := _OF_AN_INPUT.match(key))):
        return key
    folders = (name for name in found["tar"].split("/") if name not in ("", ".", ".."))
    return "/".join([*folders, key[found.end() :]])


def _members_of(name: str, value: Any) -> dict[str, bytes]:
    if _OF_A_MAC.search(name):
        raise Unwritable("readers take this name for a macOS metadata file, and skip it")
    if not isinstance(value, dict):
        return {name: as_bytes(value)}
    value = {field: each for field, each in value.items() if not _METADATA.fullmatch(str(field))}
    if "." in posixpath.basename(name):
        raise Unwritable("a sample's name ends at its first dot, so the key cannot have one there")
    if not value or not all(isinstance(each, str) and "/" not in each for each in value):
        raise Unwritable("a sample is a dict of extensions, such as 'jpg', to bytes or a str")
    if dotted := next((each for each in value if each.startswith(".")), None):
        raise Unwritable(f"give the extension {dotted!r} without its dot")
    return {
        checked_name(f"{name}.{extension}" if extension else name): as_bytes(content)
        for extension, content in value.items()
    }
