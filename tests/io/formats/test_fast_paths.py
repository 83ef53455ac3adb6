"""A block that a library parses in one go gives what our own rules give, faults included."""

import json
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from podreduce.errors import JobError
from podreduce.io.formats import fast_paths, json_blocks
from podreduce.io.formats.arrow.tables import is_table
from podreduce.io.formats.arrow.values import to_rows
from podreduce.io.formats.csv import plain_blocks
from tests.support.files import BUCKET, MemoryStore, batches, plan


def outcome(name, data, split, **options):
    """Each record with its position, and each fault's message."""
    store, found = MemoryStore({name: data}), []
    try:
        planned = plan(store, BUCKET + name, split, **options)
        for _, values, place in batches(store, planned, found.append):
            rows = to_rows(values) if is_table(values) else values
            found.extend([(place.after(at).describe(), row) for at, row in enumerate(rows)])
    except JobError as error:
        found.append(error)
    return [each.message if isinstance(each, JobError) else each for each in found]


cells = st.sampled_from(
    ["x", "é", "1.0", "NA"] * 4
    + ["", " ", "\u00a0", "\ufeff", '"q"', '""', '"a,b"', '"a""b"', '"a\nb"', '"a\r\nb"', "\0"]
    + [
        'a"b',
        '"a"b',
        ' "a"',
        '"',
        '"a\\"b"',
        "\t",
        "\udcff",
        "a,b",
        "\u3000",
        "\x1c",
        '"longer, than ""a"" word"',
    ]
)
csv_lines = st.lists(cells, min_size=2, max_size=2).map(",".join) | st.just("")
line_ends = st.sampled_from(["\n"] * 8 + ["\r\n", "\r"])


def files_of(lines):
    ended = st.lists(st.tuples(lines, line_ends).map("".join), max_size=5).map("".join)
    return st.tuples(ended, lines).map(lambda text: "".join(text).encode(errors="surrogateescape"))


@settings(max_examples=1000)
@given(
    files_of(csv_lines),
    st.sampled_from([7, 1000]),
    st.sampled_from([None, "double", "none", "backslash"]),
    st.sampled_from([[], ["b"]]),
    st.booleans(),
)
def test_csv(rows, split, quoting, columns, as_tables):
    options = {"quoting": quoting, "columns": columns, "header": True, "delimiter": ","}
    with (
        mock.patch.object(plain_blocks.PlainParser, "parse", return_value=None),
        mock.patch.object(fast_paths, "has_only_quoted_cells", return_value=False),
    ):
        slowly = outcome("t.csv", b"a,b\n" + rows, split, **options)
    with mock.patch.object(plain_blocks, "_LEAST_BYTES", 0):
        assert outcome("t.csv", b"a,b\n" + rows, split, as_tables=as_tables, **options) == slowly


values = st.sampled_from(
    ["1", '"s"', "null"] * 3
    + ["1.5", "-0.0", "1e400", "NaN", "true", "[]", "[1]", "{}", '{"c":1}', "01", "1,"]
    + [str(2**63), str(2**70), '"2026-01-01"', '"\\ud83d"', '"\udcff"', '"\u2028"', '"\t"']
)
json_lines = st.one_of(
    *[st.tuples(values, values).map(lambda both: '{{"a":{},"b":{}}}'.format(*both))] * 3,
    st.sampled_from(
        ["", " ", "{}", "7", '{"é":1,"a":2}', '{"a":1,"a":2}', '{"a":1} {"a":2}', '{"a":', "1}"]
    ),
)


def test_a_json_field_may_have_any_name():
    assert outcome("t.jsonl", b'{"\\u00e9":1,"b":2}', 99, columns=["é"])[0][1] == {"é": 1}


def read_json_slowly(data, split, **options):
    with mock.patch.object(json_blocks.JsonParser, "parse", lambda self, block: None):
        return outcome("t.jsonl", data, split, **options)


@settings(max_examples=1000)
@given(files_of(json_lines), st.sampled_from([20, 1000]), st.sampled_from([[], ["a"], ["é"]]))
def test_json(data, split, columns):
    found = outcome("t.jsonl", data, split, columns=columns)
    assert repr(found) == repr(read_json_slowly(data, split, columns=columns))


@settings(max_examples=1000)
@given(files_of(json_lines))
def test_json_as_tables(data):
    def comparable(found):
        """In a table, a missing field is null, and an int among floats is a float."""
        return json.loads(
            json.dumps(found),
            object_hook=lambda row: {name: v for name, v in row.items() if v is not None},
            parse_constant=str,
        )

    with mock.patch.object(json_blocks, "_LEAST_TABLE_BYTES", 0):
        found = outcome("t.jsonl", data, 1000, as_tables=True)
    assert comparable(found) == comparable(read_json_slowly(data, 1000))
