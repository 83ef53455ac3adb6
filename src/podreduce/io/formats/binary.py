"""The formats that do not decode their bytes: fixed-size records, whole files and open files."""

from collections.abc import Iterator, Sequence
from itertools import repeat

from podreduce.common.progress import Place
from podreduce.io.formats.compression import slices
from podreduce.io.formats.faults import BadInput, check_record_size
from podreduce.io.formats.file import File
from podreduce.io.formats.records import Batch, Source
from podreduce.io.formats.text import BLOCK_BYTES

BYTES_ADVICE = "a `read` function can take such a file in pieces"


def record_size(source: Source) -> int:
    if not source.record_size:
        raise BadInput("the format `records` needs `recordSize`, the bytes per record")
    return source.record_size


def check_whole_records(size: int, path: str, source: Source) -> None:
    if extra := size % record_size(source):
        raise BadInput(
            f"{path} ends with {extra} bytes that are not a whole record; "
            f"it is truncated, or `recordSize` is not {source.record_size}"
        )


def cuts(file: File, wanted: Sequence[int]) -> list[int]:
    return [cut + -cut % record_size(file.source) for cut in wanted]


def read_records(file: File) -> Iterator[Batch]:
    size = record_size(file.source)
    number = file.piece.start // size + 1
    held = bytearray()
    for chunk in slices(file.content(), BLOCK_BYTES):
        held += chunk
        if count := len(held) // size:
            block = bytes(held)
            del held[: count * size]
            records = [block[start : start + size] for start in range(0, count * size, size)]
            yield Batch(repeat(file.path), records, Place(file.path, "record", number))
            number += count
    check_whole_records(len(held), file.path, file.source)


def read_file(file: File) -> Iterator[Batch]:
    """Yields the open file as one record. It stays open until the next batch is asked for."""
    with file.open() as opened:
        yield Batch([file.path], [opened], Place(file.path))


def read_bytes(file: File) -> Iterator[Batch]:
    check_record_size(file.piece.size, file.path, BYTES_ADVICE)
    yield Batch([file.path], [b"".join(file.content())], Place(file.path))
