"""Reading a finished job's output."""

import json
import os
from collections.abc import Iterator
from datetime import date, time
from typing import Any

from podreduce.errors import JobError
from podreduce.formats import pairs
from podreduce.formats.file import File
from podreduce.formats.names import format_of
from podreduce.formats.parquet.reader import read_parquet
from podreduce.formats.records import Source
from podreduce.formats.rows import as_json
from podreduce.inputs.fetching import StoredFile, open_pieces
from podreduce.inputs.listing import list_files
from podreduce.inputs.splitting import whole_file
from podreduce.store import Router, Store
from podreduce.urls import absolute


def read_pairs(
    path: str | os.PathLike[str], store: Store | None = None
) -> Iterator[tuple[Any, Any]]:
    """The pairs that a job wrote in the `pairs` format: a file, a folder or a glob."""
    store = store or Router()
    url = absolute(path)
    pieces = map(whole_file, list_files(store, url))
    return (
        pair
        for file in open_pieces(store, Source(path=url), pieces)
        for batch in pairs.read_pairs(file)
        for pair in zip(batch.keys, batch.values, strict=True)
    )


def part_as_text(store: Store, url: str) -> Iterator[bytes]:
    """For people to read: Parquet as JSON Lines, pairs as `text`, and the rest as it is."""
    file = _file(store, url)
    match format_of(url):
        case "parquet":
            blocks = (map(_json, batch.values) for batch in read_parquet(file))
        case "pairs":
            blocks = (map(_line, batch.keys, batch.values) for batch in pairs.read_pairs(file))
        case _:
            return file.content()
    return (("\n".join(lines) + "\n").encode(errors="backslashreplace") for lines in blocks)


def _file(store: Store, url: str) -> File:
    entry = store.stat(url)
    if entry is None:
        raise JobError("InputMissing", f"{url} does not exist")
    return StoredFile(store, Source(path=url), whole_file(entry))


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
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int | float) else str(value)
