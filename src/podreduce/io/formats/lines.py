"""The text formats whose record is a line, or the whole file."""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any

from podreduce.common.messages import brief
from podreduce.common.progress import Place
from podreduce.errors import BadRecord
from podreduce.io.formats import text
from podreduce.io.formats.faults import BadInput, check_record_size
from podreduce.io.formats.file import File
from podreduce.io.formats.json_blocks import JsonParser
from podreduce.io.formats.records import Batch

WHOLE_ADVICE = "read it by lines, or with `read`"

_BLANK = object()


def cuts(file: File, wanted: Sequence[int]) -> Sequence[int]:
    """A piece may begin at any byte after the rows that the first piece must skip.

    With `mr.tables`, cuts fall only between windows (see `text.in_windows`), because a column's
    type depends on all the rows of its table.
    """
    first = text.offset_after_lines(file, file.source.skip_rows)
    unit = text.WINDOW_BYTES if file.source.as_tables else 1
    return [-(-max(cut, first) // unit) * unit for cut in wanted]


def read_bytelines(file: File) -> Iterator[Batch]:
    place, blocks = _blocks(file)
    for block in blocks:
        lines = block.splitlines()
        yield Batch(repeat(file.path), lines, place)
        place = place.after(len(lines))


def read_lines(file: File) -> Iterator[Batch | BadRecord]:
    place, blocks = _blocks(file)
    for block in blocks:
        decoded = _decoded(block, file)
        lines = _lines_of(decoded)
        following = place.after(len(lines))
        if text.UNDECODED in decoded:
            yield from _one_by_one(file, place, lines, lambda line, where: line)
        else:
            yield Batch(repeat(file.path), lines, place)
        place = following


def read_jsonl(file: File) -> Iterator[Batch | BadRecord]:
    place, blocks = _blocks(file)
    parser = JsonParser(file)
    for number, block in enumerate(blocks):
        place = place._replace(block=number)
        if (values := parser.parse(block)) is not None:
            yield Batch(repeat(file.path), values, place)
            place = place.after(len(values))
            continue
        lines = _lines_of(_decoded(block, file))
        for item in _one_by_one(file, place, lines, _parse_json):
            yield (
                item._replace(values=parser.chosen(item.values))
                if isinstance(item, Batch)
                else item
            )
        place = place.after(len(lines))


def read_whole(file: File) -> Iterator[Batch | BadRecord]:
    data = bytearray()
    for chunk in text.prepared(file.content(), file):
        data += chunk
        check_record_size(len(data), file.path, WHOLE_ADVICE)
    content = text.decode(data, file.source)
    del data
    if text.UNDECODED in content:
        line = content.count("\n", 0, content.index(text.UNDECODED)) + 1
        yield text.undecodable(content, Place(file.path, "line", line).describe(), file.source)
    elif content:
        yield Batch([file.path], [content], Place(file.path))


def _blocks(file: File) -> tuple[Place, Iterator[bytes]]:
    start, blocks = text.piece_blocks(file, for_arrow=file.source.as_tables)
    if file.source.as_tables:
        has_bom = not start and file.head.startswith(BOM_UTF8)  # which the blocks lack
        blocks = text.in_windows(blocks, len(BOM_UTF8) if has_bom else start)
    skipped = 0 if start else file.source.skip_rows
    return file.line_place(skipped + 1, start), text.without_lines(blocks, skipped)


def _decoded(block: bytes, file: File) -> str:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text.decode(block, file.source)


def _lines_of(decoded: str) -> list[str]:
    lines = decoded.split("\n")  # `splitlines` would also cut at form feeds and the like
    if decoded.endswith("\n"):
        lines.pop()
    return lines


def _parse_json(line: str, where: Callable[[], str]) -> Any:
    if not line.strip():
        return _BLANK
    try:
        return json.loads(line)  # slower than msgspec, but reads the NaN that Python writes
    except (ValueError, RecursionError) as error:
        if line.strip() == "[" or (line.startswith("[{") and line.rstrip().endswith(",")):
            raise BadInput(
                f"{where()}: one array spans several lines; set `format` to json"
            ) from None
        why = str(error).replace("line 1 column", "column")
        return BadRecord(where(), f"{brief(line)} is not one JSON value: {why}")


def _one_by_one(
    file: File, place: Place, lines: list[str], parse: Callable[[str, Callable[[], str]], Any]
) -> Iterator[Batch | BadRecord]:
    values: list[Any] = []

    def where() -> str:
        return file.where(place.after(len(values)))

    for line in lines:
        if text.UNDECODED in line:
            value = text.undecodable(line, where(), file.source)
        else:
            value = parse(line, where)
        if value is not _BLANK and not isinstance(value, BadRecord):
            values.append(value)
            continue
        if values:
            yield Batch(repeat(file.path), values, place)
        if value is not _BLANK:
            yield value
        place, values = place.after(len(values) + 1), []
    if values:
        yield Batch(repeat(file.path), values, place)
