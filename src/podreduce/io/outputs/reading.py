"""Reading a finished job's output."""

import glob
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, time
from typing import Any

from podreduce.common.urls import is_read_only, is_remote
from podreduce.errors import JobError, NotFound
from podreduce.io.formats import pairs
from podreduce.io.formats.columns import with_columns
from podreduce.io.formats.file import File
from podreduce.io.formats.names import folder_columns, format_of
from podreduce.io.formats.parquet.reader import read_parquet
from podreduce.io.formats.records import Source
from podreduce.io.formats.rows import as_json
from podreduce.io.formats.text import line_blocks
from podreduce.io.inputs.fetching import StoredFile, open_pieces, whole_file
from podreduce.io.inputs.listing import list_files
from podreduce.io.outputs.result import Result
from podreduce.io.summary import read_summary
from podreduce.storage import Store
from podreduce.storage.documents import Unreadable


def pairs_at(store: Store, url: str) -> Iterator[tuple[Any, Any]]:
    if not is_remote(url):
        _show_to_the_tracer(url)
    try:
        entries = list_files(store, url)
    except JobError:
        if _is_output_without_parts(store, url):  # as a named output is if nothing was emitted
            return iter(())
        raise
    return (
        pair
        for file in open_pieces(store, Source(path=url), map(whole_file, entries))
        for batch in pairs.read_pairs(file)
        for pair in zip(batch.keys, batch.values, strict=True)
    )


def _show_to_the_tracer(path: str) -> None:
    """The store hides its reads from the file tracer, but a task may depend on these."""
    for each in (path, *glob.glob(path), *glob.glob(f"{glob.escape(path)}/**", recursive=True)):
        os.access(each, os.F_OK)


def _is_output_without_parts(store: Store, url: str) -> bool:
    with suppress(NotFound, Unreadable):
        return not is_read_only(url) and not read_summary(store, url.rstrip("/")).parts
    return False


def part_as_text(store: Store, url: str, name: str = "") -> Iterator[bytes]:
    """A part as text for people: Parquet as JSON Lines, pairs as `text`, and the rest as it is.

    `name` is the part's name in its output. The columns of its folders are put back.
    """
    file, added = open_part(store, url), folder_columns(name)
    match format_of(url):
        case "parquet":
            blocks = (map(_json, with_columns(b.values, added)) for b in read_parquet(file))
        case "pairs":
            blocks = (map(_line, batch.keys, batch.values) for batch in pairs.read_pairs(file))
        case "jsonl" if added:
            ending = b"," + as_json(added)[1:] + b"\n"
            return (block.replace(b"}\n", ending) for block in line_blocks(file.content(), url))
        case _:
            return file.content()
    return (("\n".join(lines) + "\n").encode(errors="backslashreplace") for lines in blocks)


def result_as_text(store: Store, result: Result) -> Iterator[bytes]:
    """A whole output as text, with a CSV's header once. The format `files` is not converted."""
    for number, url in enumerate(result.parts):
        name = url.removeprefix(f"{result.output}/")
        chunks = store.stream(url) if result.format == "files" else part_as_text(store, url, name)
        yield from _without_first_line(chunks) if number and result.format == "csv" else chunks


def _without_first_line(chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        if b"\n" in chunk:
            yield chunk.partition(b"\n")[2]
            yield from chunks


def open_part(store: Store, url: str) -> File:
    entry = store.stat(url)
    if entry is None:
        raise JobError("InputMissing", f"{url} does not exist")
    return StoredFile(store, Source(path=url), whole_file(entry))


def pairs_as_text(pairs: Iterable[tuple[Any, Any]]) -> Iterator[bytes]:
    return (f"{_line(*pair)}\n".encode(errors="backslashreplace") for pair in pairs)


def _line(key: Any, value: Any) -> str:
    return _cell(key) if value is None else f"{_cell(key)}\t{_cell(value)}"


def _cell(value: Any) -> str:
    return value if isinstance(value, str) and value.isprintable() else _json(value)


def _json(value: Any) -> str:
    try:
        return as_json(value).decode()
    except ValueError:  # show what JSON lacks as well as we can
        return json.dumps(_displayable(value), ensure_ascii=False, separators=(",", ":"))


def _displayable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_cell(name): _displayable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_displayable(item) for item in value]
    if type(value).__module__ == "numpy":
        return _displayable(value.tolist())
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int | float) else str(value)
