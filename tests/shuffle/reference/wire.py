"""The layout of a sorted block: a series of segments, each some consecutive values of one key."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

BLOCK_BYTES = 128 * 1024  # a block ends with the segment or pair that takes it past this
_ONE_BYTE = [bytes([number]) for number in range(0x80)]


class Segment(NamedTuple):
    key: bytes
    order: bytes  # the values' `sort_values_by` key, if any
    original: bytes  # the key as a value; only in a key's first segment, and if `key` does not tell
    pairs: int
    values: bytes

    def pack(self) -> bytes:
        head = field(self.key) + field(self.order) + field(self.original)
        return head + varint(self.pairs) + varint(len(self.values)) + self.values


def segments(block: bytes) -> Iterator[Segment]:
    at = 0
    while at < len(block):
        key, at = read_field(block, at)
        order, at = read_field(block, at)
        original, at = read_field(block, at)
        pairs, at = read_varint(block, at)
        values, at = read_field(block, at)
        yield Segment(key, order, original, pairs, values)


def batches(pieces: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """The pieces joined to about a block's size, and how many went into each."""
    count, joined = 0, bytearray()
    for piece in pieces:
        count += 1
        joined += piece
        if len(joined) >= BLOCK_BYTES:
            full, joined = bytes(joined), bytearray()
            yield count, full
            count = 0
    if count:
        yield count, bytes(joined)


def varint(number: int) -> bytes:
    if number < 0x80:
        return _ONE_BYTE[number]
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(data: bytes) -> bytes:
    return varint(len(data)) + data


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[at]) >= 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
        at += 1
    return number | byte << shift, at + 1


def read_field(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = read_varint(data, at)
    return data[at : at + size], at + size
