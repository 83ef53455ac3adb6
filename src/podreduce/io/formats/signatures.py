"""Detecting a file's type from its first bytes, whatever its name."""

import codecs
import re
import zlib
from typing import NamedTuple

from podreduce.io.formats.faults import BadInput

HEAD_BYTES = 4096


class Signature(NamedTuple):
    """A file type, with the pattern of its first bytes and how to read it or what to advise."""

    pattern: bytes
    name: str
    compression: str | None = None  # how to decompress it, if we can
    format: str | None = None  # how to read it, if we can
    advice: str = "convert it, or give the job a `read` function"


_UNPACK = "unpack it, or give the job a `read` function"
_RECOMPRESS = "decompress it, or compress it with gzip or zstd"
_SIGNATURES = [
    Signature(rb"\x1f\x8b\x08", "gzip data", compression="gzip"),
    Signature(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", "zstd data", compression="zstd"),
    Signature(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", "bzip2 data", compression="bzip2"),
    Signature(rb"\xfd7zXZ\x00", "xz data", compression="xz"),
    Signature(rb"\x04\x22\x4d\x18", "lz4 data", compression="lz4"),
    Signature(rb"\x78[\x01\x5e\x9c\xda]", "deflate data", compression="deflate"),
    Signature(rb"PAR1\x15", "Parquet", format="parquet"),
    Signature(rb"PRPAIRS", "a `pairs` file", format="pairs"),
    Signature(rb"PARE", "encrypted Parquet"),
    Signature(rb"Obj\x01", "Avro"),
    Signature(rb"ORC", "ORC"),
    Signature(rb"SEQ[\x01-\x06]", "a Hadoop SequenceFile"),
    Signature(rb"ARROW1|\xff{4}..\x00\x00", "an Arrow file"),
    Signature(rb"SQLite format 3", "an SQLite database"),
    Signature(rb"\x93NUMPY", "a NumPy array"),
    Signature(rb"\x80[\x02-\x05]", "a pickle"),
    Signature(rb"\x89HDF", "HDF5"),
    Signature(rb"%PDF-", "a PDF"),
    Signature(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image"),
    Signature(rb"\xd0\xcf\x11\xe0", "an Office file", advice="export it to CSV"),
    Signature(rb"PK\x03\x04", "a zip archive or a spreadsheet", advice=_UNPACK),
    Signature(rb"7z\xbc\xaf|Rar!\x1a", "an archive", advice=_UNPACK),
    Signature(rb".{257}ustar", "a tar archive", format="tar"),
    Signature(rb"\x89LZO", "LZO data", advice=_RECOMPRESS),
    Signature(rb"\xff\x06\x00\x00sNaPpY", "Snappy data", advice=_RECOMPRESS),
    Signature(rb"\x1f\x9d", "data from Unix `compress`", advice=_RECOMPRESS),
]
_ANY = re.compile(b"|".join(b"(?:%b)" % each.pattern for each in _SIGNATURES), re.DOTALL)
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_LEAST_DEFLATE_BYTES = 64


def signature_of(head: bytes) -> Signature | None:
    # Text may begin with `ORC` or `x^` too, but it holds no control characters.
    if not _ANY.match(head) or (head.isascii() and not _CONTROLS.search(head)):
        return None
    found = next(each for each in _SIGNATURES if re.match(each.pattern, head, re.DOTALL))
    if found.compression == "deflate":
        return found if _inflates(head) else None
    return found if found.compression or _CONTROLS.search(head) else None


def is_plain_text(head: bytes) -> bool:
    return b"\n" in head and not _CONTROLS.search(head) and _is_utf8(head)


def require_text(head: bytes, path: str, encoding: str) -> None:
    """Raises `BadInput` unless `head`, a file's start, is text. `encoding` is Python's name."""
    if found := signature_of(head):
        if found.compression:
            raise BadInput(f"{path} is compressed twice: inside is {found.name}; {_RECOMPRESS}")
        advice = f"a Python job reads it with `format: {found.format}`"
        raise BadInput(
            f"{path} is {found.name}, not text; {advice if found.format else found.advice}"
        )
    if encoding.startswith(("utf-16", "utf-32")):
        return
    if wide := _wide_encoding(head):
        raise BadInput(f"{path} is {wide.upper()} text; set `encoding` to {wide}")
    if encoding == "utf-8" and b"\0" in head and not _is_utf8(head):
        raise BadInput(
            f"{path} is binary data, not text; set `format`, or give the job a `read` function"
        )


def _inflates(head: bytes) -> bool:
    """Whether it decompresses as deflate, whose signature of two bytes proves too little."""
    inflater = zlib.decompressobj()
    try:
        inflater.decompress(head)
    except zlib.error:
        return False
    return inflater.eof or len(head) >= _LEAST_DEFLATE_BYTES


def _wide_encoding(head: bytes) -> str | None:
    """Detects UTF-16 and UTF-32, which as UTF-8 would look like letters with NULs between them."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" not in head or len(head) % 2:
        return None
    for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        text = head.decode(name, "replace")
        # In any script, a line's end and its spaces, digits and commas are ASCII.
        is_text = not re.search("[\0-\x08\ufffd]", text[:-1])
        if is_text and ("\n" in text or text.isascii()):
            return name
    return None


def _is_utf8(head: bytes) -> bool:
    return "\ufffd" not in head.decode(errors="replace")[:-1]  # the last character may be cut
