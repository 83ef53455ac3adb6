"""How many records a piece is taken to have, once its reader has begun."""

import json

import pytest

from podreduce.io.formats.readers import read_piece
from podreduce.io.formats.records import Source
from podreduce.io.inputs.fetching import StoredFile, whole_file
from podreduce.storage import Router


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        ("lines", "a line\n" * 1000, 1000),
        ("csv", "name,text\n" + '7,"a\nb\nc\nd"\n' * 1000, pytest.approx(1000, rel=0.02)),
        ("json", json.dumps([{"n": n} for n in range(1000)], indent=1), None),
    ],
    ids=lambda value: str(value)[:5],
)
def test_the_estimate_is_near_or_there_is_none(tmp_path, format, text, expected):
    (path := tmp_path / "in").write_text(text)
    store = Router()
    file = StoredFile(
        store, Source(path=str(path), format=format), whole_file(store.stat(str(path)))
    )
    next(read_piece(file, pytest.fail))
    assert file.expected_records(10) == expected
