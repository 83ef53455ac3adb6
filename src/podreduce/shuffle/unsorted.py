"""Pairs kept in the order given: for data between steps, and for spooling."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from zstandard import ZstdDecompressor

from podreduce.shuffle import core
from podreduce.shuffle.blocks import UNSORTED, Run, RunWriter, Sink, chunks_of, read_blocks


def write_unsorted(
    pairs: Iterable[tuple[Any, Any]], out: Sink, on_block: Callable[[bytes], None] | None = None
) -> int:
    """Writes one run, and tells how many pairs it has. Keys may be anything picklable."""
    writer = RunWriter(out, UNSORTED)
    total = 0
    for count, block in packed_blocks(pairs):
        writer.write(block)
        if on_block:
            on_block(block)
        total += count
    writer.end_run()
    return total


def read_unsorted(run: Run) -> Iterator[tuple[list[Any], list[Any]]]:
    """The keys and the values of each block."""
    if not run.size:
        return
    chunks = chunks_of(run, 0)
    unread = bytearray()

    def read(size: int) -> bytes:
        while len(unread) < size and (chunk := next(chunks, None)) is not None:
            unread.extend(chunk)
        data = bytes(memoryview(unread)[:size])
        del unread[:size]
        return data

    yield from map(core.unpack_pairs, read_blocks(read, UNSORTED, 0, ZstdDecompressor()))


def packed_blocks(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[int, bytes]]:
    """Each block, and how many pairs it has. A pair is copied as it comes, in case it changes."""
    remaining = iter(pairs)
    while (packed := core.pack_pairs(remaining))[0]:
        yield packed


def copied_blocks(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[list[Any], list[Any]]]:
    """Keys and values, a block at a time."""
    return (core.unpack_pairs(block) for _, block in packed_blocks(pairs))
