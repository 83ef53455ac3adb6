"""The `pairs` format, version 1. Every later release must read it.

    file    = "PRPAIRS" version:u8 block* end
    block   = size:u32 before:u64 crc:u32 payload     integers are little-endian
    end     = a block with no payload

`before` counts the pairs in earlier blocks, and `crc` is the CRC-32 of the block's other bytes.
A payload is keys and values in turn, as MessagePack with the extension types of `_Tag`.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from enum import IntEnum
from typing import Any

from msgspec import Raw, msgpack

from podreduce.common.numpy_values import is_numpy
from podreduce.common.progress import Place
from podreduce.io.formats import fast_paths
from podreduce.io.formats.faults import MAX_RECORD_BYTES, BadInput, Unwritable, bad_pair
from podreduce.io.formats.file import File
from podreduce.io.formats.records import Batch
from podreduce.shuffle import checked_pairs

_MAGIC = b"PRPAIRS"
_VERSION = 1
_BLOCK_BYTES = 1 << 17
_COUNTS = struct.Struct("<IQ")
_HEADER = struct.Struct("<IQI")
_ARRAY = struct.Struct(">BI")  # MessagePack's "array 32"


class _Tag(IntEnum):
    TUPLE = 1  # a MessagePack array
    BIG_INT = 2  # hexadecimal text
    DECIMAL = 3  # text
    DATE = 4  # ISO 8601
    DATETIME = 5  # ISO 8601, with the UTC offset if it has one
    ODD_STR = 6  # UTF-8 that holds surrogates


_pack = msgpack.Encoder().encode


def _ext(tag: _Tag, data: bytes) -> msgpack.Ext:
    return msgpack.Ext(tag.value, data)


def _packed_pair(key: Any, value: Any) -> bytes:
    try:
        try:
            is_plain = fast_paths.is_plain(key) and fast_paths.is_plain(value)
            packed = _pack(key) + _pack(value) if is_plain else b""
        except UnicodeEncodeError:
            packed = b""
        packed = packed or _pack(_packable(key)) + _pack(_packable(value))
        if len(packed) > MAX_RECORD_BYTES:
            raise Unwritable(f"it is over the limit of {MAX_RECORD_BYTES >> 20} MiB")
    except (Unwritable, RecursionError) as error:
        raise bad_pair(key, value, "pairs", error) from None
    return packed


def _packable(value: Any) -> Any:
    kind = type(value)
    if kind is float or kind is bytes or kind is bool or value is None:
        return value
    if isinstance(value, str):
        value = str.__str__(value)
        try:
            value.isascii() or value.encode()
        except UnicodeEncodeError:
            return _ext(_Tag.ODD_STR, value.encode("utf-8", "surrogatepass"))
        return value
    if isinstance(value, int):
        return int(value) if value.bit_length() < 64 else _ext(_Tag.BIG_INT, b"%x" % value)
    if isinstance(value, tuple):
        return _ext(_Tag.TUPLE, _pack([_packable(item) for item in value]))
    if isinstance(value, list):
        return [_packable(item) for item in value]
    if isinstance(value, dict):
        return _pack_dict(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Decimal):
        return _ext(_Tag.DECIMAL, str(value).encode())
    if isinstance(value, date):
        tag = _Tag.DATETIME if isinstance(value, datetime) else _Tag.DATE
        return _ext(tag, value.isoformat().encode())
    if is_numpy(value):
        return _packable(value.tolist())
    raise Unwritable(f"it holds a {kind.__name__}; use the key types, lists and dicts")


def _pack_dict(value: dict[Any, Any]) -> Raw:
    # By hand, because an extension cannot be the key of a Python dict.
    items = (_pack(_packable(part)) for item in value.items() for part in item)
    return Raw(b"".join([_ARRAY.pack(0xDF, len(value)), *items]))


def _unpack_ext(tag: int, data: memoryview) -> Any:
    if tag == _Tag.TUPLE:
        return tuple(_unpack(data))
    content = str(data, "utf-8", "surrogatepass")
    match _Tag(tag):
        case _Tag.BIG_INT:
            return int(content, 16)
        case _Tag.DECIMAL:
            return Decimal(content)
        case _Tag.DATE:
            return date.fromisoformat(content)
        case _Tag.DATETIME:
            return datetime.fromisoformat(content)
    return content


_unpack = msgpack.Decoder(ext_hook=_unpack_ext).decode


class Encoder:
    """An encoder for one file in the `pairs` format."""

    def __init__(self) -> None:
        self.records = 0

    def chunks(self, pairs: Iterable[tuple[Any, Any]], block_bytes: int = 0) -> Iterator[bytes]:
        yield _MAGIC + bytes([_VERSION])
        remaining = checked_pairs(iter(pairs), "the job")
        least_bytes = block_bytes or _BLOCK_BYTES
        while (encoded := fast_paths.encode_pairs(remaining, "pairs", _packed_pair, least_bytes))[
            0
        ]:
            count, items = encoded
            yield _framed(_ARRAY.pack(0xDD, 2 * count) + items, self.records)
            self.records += count
        yield _framed(b"", self.records)


def _framed(payload: bytes, before: int) -> bytes:
    return _HEADER.pack(len(payload), before, _crc(payload, before)) + payload


def _crc(payload: bytes, before: int) -> int:
    return zlib.crc32(payload, zlib.crc32(_COUNTS.pack(len(payload), before)))


def cuts(file: File, wanted: Sequence[int]) -> list[int]:
    found: list[int] = []
    for offset, _, _ in _blocks(file):
        while offset >= wanted[len(found)]:
            found.append(offset)
            if len(found) == len(wanted):
                return found
    return found


def read_pairs(file: File) -> Iterator[Batch]:
    expected = None if file.piece.start else 0
    for offset, before, payload in _blocks(file):
        try:
            items = _unpack(payload) if payload else []
        except (ValueError, ArithmeticError, TypeError, RecursionError):
            raise _damaged(file, offset) from None
        if expected not in (None, before) or not isinstance(items, list) or len(items) % 2:
            raise _damaged(file, offset)
        expected = before + len(items) // 2
        if items:
            yield Batch(items[::2], items[1::2], Place(file.path, "pair", before + 1, block=offset))


def _blocks(file: File) -> Iterator[tuple[int, int, bytes]]:
    """Yields (offset, number of earlier pairs, payload) for each block, including the end block."""
    chunks, held = file.content(), bytearray()

    def take(size: int) -> bytes:
        while len(held) < size:
            if not (chunk := next(chunks, b"")):
                raise BadInput(f"{file.path} is truncated: its pairs end too soon")
            held.extend(chunk)
        taken = bytes(held[:size])
        del held[:size]
        return taken

    offset = file.piece.start
    if offset == 0:
        _check_start(take(offset := len(_MAGIC) + 1), file.path)
    is_last_piece = file.piece.end == file.piece.file_size
    while is_last_piece or offset < file.piece.end:
        size, before, crc = _HEADER.unpack(take(_HEADER.size))
        if size > MAX_RECORD_BYTES + 2 * _BLOCK_BYTES or _crc(payload := take(size), before) != crc:
            raise _damaged(file, offset)
        yield offset, before, payload
        offset += _HEADER.size + size
        if not payload:
            if held or next(chunks, b"") or not is_last_piece:
                raise _damaged(file, offset)
            return


def _check_start(start: bytes, path: str) -> None:
    if not start.startswith(_MAGIC):
        raise BadInput(f"{path} is not a `pairs` file; check `format`")
    if start[-1] != _VERSION:
        raise BadInput(f"{path} is in version {start[-1]} of `pairs`; upgrade podreduce to read it")


def _damaged(file: File, offset: int) -> BadInput:
    return BadInput(f"{file.path} is damaged after byte {offset}")
