import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podreduce.errors import JobError
from podreduce.io.formats import text
from tests.support.files import MemoryStore, plan, read, read_at_every_split, values, write

ROWS = [{"id": 1, "text": 'é ] " ['}, {"id": 22.5, "tags": [[1], {}]}]
LAYOUTS = {
    "lines": "\n".join(map(json.dumps, ROWS)),
    "one line": json.dumps(ROWS, ensure_ascii=False),
    "indented": json.dumps(ROWS, indent=2) + "\n",
    "from Windows": "\ufeff\r\n" + json.dumps(ROWS, indent=1).replace("\n", "\r\n"),
    "a row a line": "[" + ",\n".join(map(json.dumps, ROWS)) + "]",
    "leading commas": "[" + "\n,".join(map(json.dumps, ROWS)) + "\n]",
    "from jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_as_people_save_it(layout):
    data = LAYOUTS[layout].encode()
    assert read_at_every_split("a.json", data) == ROWS
    assert read("c4-train.00000.json.gz", gzip.compress(data)) == ROWS
    assert (
        read("a.json", LAYOUTS[layout].lstrip("\ufeff").encode("utf-16"), encoding="utf-16") == ROWS
    )


@pytest.mark.parametrize(
    ("name", "data", "records"),
    [
        ("a.json", b"[1, 2]\n[3]\n", [[1, 2], [3]]),
        ("a.json", b"[1, 2]\n", [1, 2]),
        ("a.jsonl", b"[1, 2]\n", [[1, 2]]),
        ("a.json", b" [ ] ", []),
        ("a.json", b'{ "a": 1\n, "b": 2\n}', [{"a": 1, "b": 2}]),
        ("a.json", b"\n", []),
        ("a.json", b'{"a": 1}', [{"a": 1}]),
    ],
)
def test_what_is_a_record(name, data, records):
    assert read_at_every_split(name, data) == records


VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=60) | st.booleans(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
)


@given(st.lists(VALUES, max_size=6), st.sampled_from([None, 1]), st.integers(1, 50))
def test_an_array_reads_the_same_in_blocks_of_any_size(values, indent, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", size)
        assert read("a.json", json.dumps(values, indent=indent).encode()) == values


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.json", b'[\n{"a": 1},\n{"a": 2}', "line 3: .*truncated"),
        ("a.json", b'[\n{"a": 1},\n{"a" 2}]', "line 3: this is not valid JSON"),
        ("a.json", b"[1,\n2] 3", "line 2: .*text follows the array"),
        ("a.json", b'[1,\n"\xff"]', "line 2: byte 0xff"),
        ("a.jsonl", b'[\n{"a": 1}\n]', "line 1: one array .* `format` to json"),
    ],
)
def test_damage_to_an_array_is_named_and_never_skipped(name, data, message):
    with pytest.raises(JobError, match=message):
        read(name, data, on_bad=lambda bad: None)


def test_a_jsonl_file_among_json_files_is_still_lines():
    store = MemoryStore({"a.json": b"[1, 2]", "b.jsonl": b"[3, 4]\n"})
    assert values(store, plan(store)) == [1, 2, [3, 4]]


def test_half_an_emoji_is_written_back_as_its_escape():
    line = b'{"t\\ud83d":["\\ud83d \xc3\xa9",1.5,null]}\n'
    assert write([(None, row) for row in read("a.jsonl", line)], "jsonl")[0] == line
