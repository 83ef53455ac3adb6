"""Compressing and decompressing streams, in bounded memory however well the data compresses."""

import bz2
import lzma
import zlib
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import lz4.frame
import zstandard
from isal import isal_zlib

from podreduce.io.formats.faults import BadInput

_OUTPUT_BYTES = 1 << 18
_JOINED_BYTES = 1 << 20
_GZIP_FRAMING = 16 + zlib.MAX_WBITS  # zlib's gzip header holds no time or name
# zstandard cannot be told how much to put out, but 512 bytes never grow past 16 MiB.
_ZSTD_INPUT_BYTES = 512
_INPUT_BYTES = 1 << 16
_LARGEST_WINDOW = 1 << 31  # of `zstd --long=31`
_DAMAGE: Any = (
    isal_zlib.error,
    OSError,
    RuntimeError,
    lzma.LZMAError,
    zstandard.ZstdError,
)


def compress(chunks: Iterable[bytes], compression: str | None) -> Iterator[bytes]:
    if compression is None:
        yield from chunks
        return
    compressor = (
        zlib.compressobj(wbits=_GZIP_FRAMING)
        if compression == "gzip"
        else zstandard.ZstdCompressor(write_checksum=True).compressobj()
    )
    yield from filter(None, map(compressor.compress, chunks))
    yield compressor.flush()


def decompress(chunks: Iterable[bytes], compression: str, path: str) -> Iterator[bytes]:
    """Yields the decompressed bytes. Small pieces are joined, since readers are slow on those."""
    held, size = [], 0
    for piece in _decompressed(chunks, compression, path):
        held.append(piece)
        if (size := size + len(piece)) >= _JOINED_BYTES:
            yield b"".join(held)
            held, size = [], 0
    if held:
        yield b"".join(held)


def _decompressed(chunks: Iterable[bytes], compression: str, path: str) -> Iterator[bytes]:
    """Reads every member. `bz2.open` and `lzma.open` would stop silently at a damaged one."""
    member, may_pad = None, False
    try:
        for data in slices(chunks, _ZSTD_INPUT_BYTES if compression == "zstd" else _INPUT_BYTES):
            while data := data.lstrip(b"\0") if may_pad else data:
                member = member or _begin_member(compression)
                data = yield from _feed(member, data, compression)
                if may_pad := member.eof:
                    member = None
    except _DAMAGE as error:
        hint = "; Hadoop's own lz4 blocks cannot be read" if compression == "lz4" else ""
        raise BadInput(f"{path} is damaged, or is not {compression} data: {error}{hint}") from None
    if member:
        raise BadInput(f"{path} is truncated: its {compression} data ends too soon")


def slices(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    for chunk in chunks:
        for start in range(0, len(chunk), size):
            yield chunk[start : start + size]


def _begin_member(compression: str) -> Any:
    match compression:
        case "gzip":
            return isal_zlib.decompressobj(_GZIP_FRAMING)
        case "deflate":
            return isal_zlib.decompressobj()
        case "lz4":
            return lz4.frame.LZ4FrameDecompressor()
        case "bzip2":
            return bz2.BZ2Decompressor()
        case "xz":
            return lzma.LZMADecompressor(lzma.FORMAT_XZ)
    return zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW).decompressobj()


def _feed(member: Any, data: bytes, compression: str) -> Generator[bytes, None, bytes]:
    """Yields what `data` decompresses to, and returns the part of it after the member's end."""
    if compression == "zstd":
        if output := member.decompress(data):
            yield output
    else:
        while not member.eof and (output := member.decompress(data, _OUTPUT_BYTES)):
            yield output
            data = getattr(member, "unconsumed_tail", b"")
    return (member.unused_data or b"") if member.eof else b""
