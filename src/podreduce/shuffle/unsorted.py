"""Pairs stored in their original order, for data between steps that needs no shuffle.

They are written as a series of segments, each a complete run, so that a later stage can split the
data between tasks at any segment's start.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from zstandard import ZstdDecompressor

from podreduce.shuffle import core
from podreduce.shuffle.blocks import UNSORTED, Run, RunWriter, Sink, chunks_of, read_blocks

_SEGMENT_SHARE = 4  # a segment is a quarter the size of all before it, so that there are few
_LARGEST_SEGMENT = 32 << 20


class Segment(NamedTuple):
    """Consecutive unsorted pairs that form a complete run, so a reader can begin with them."""

    size: int
    plain_size: int
    pairs: int


def write_unsorted(
    pairs: Iterable[tuple[Any, Any]],
    out: Sink,
    on_block: Callable[[bytes], None] | None = None,
    *,
    least_segment: int = 0,
    is_local: bool = False,
) -> list[Segment]:
    """Writes the pairs, and returns their segments. Keys may be anything that can be pickled."""
    writer = RunWriter(out, UNSORTED, is_local)
    segments: list[Segment] = []
    before = plain_size = held = 0
    for count, block in packed_blocks(pairs):
        writer.write(block)
        if on_block:
            on_block(block)
        plain_size, held = plain_size + len(block), held + count
        if plain_size >= max(least_segment, min(before // _SEGMENT_SHARE, _LARGEST_SEGMENT)):
            segments.append(Segment(writer.end_run(), plain_size, held))
            before, plain_size, held = before + plain_size, 0, 0
    return [*segments, Segment(writer.end_run(), plain_size, held)] if held else segments


def read_unsorted(run: Run, segment_sizes: Iterable[int]) -> Iterator[tuple[list[Any], list[Any]]]:
    """Yields the keys and the values of each block. `run` covers some consecutive segments."""
    chunks, decompressor = chunks_of(run, 0), ZstdDecompressor()
    unread = bytearray()
    left = 0  # of the current segment

    def read(size: int) -> bytes:
        nonlocal left
        size = min(size, left)
        while len(unread) < size and (chunk := next(chunks, None)) is not None:
            unread.extend(chunk)
        data = bytes(memoryview(unread)[:size])
        del unread[:size]
        left -= size
        return data

    for size in segment_sizes:
        left = size
        yield from map(core.unpack_pairs, read_blocks(read, UNSORTED, 0, decompressor))


def packed_blocks(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[int, bytes]]:
    """Yields (number of pairs, block). Each pair is encoded at once, in case it changes later."""
    remaining = iter(pairs)
    while (packed := core.pack_pairs(remaining))[0]:
        yield packed


def encoded_size(value: Any) -> int:
    """About how many bytes the value takes in a block."""
    return len(core.pack_pairs(iter([(None, value)]))[1])


def copied_blocks(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[list[Any], list[Any]]]:
    """Yields copies of the keys and of the values, a block at a time."""
    return (core.unpack_pairs(block) for _, block in packed_blocks(pairs))
