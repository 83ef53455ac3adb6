import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podreduce.errors import BadRecord, JobError, LimitExceeded
from podreduce.io.formats import faults
from tests.support.files import MemoryStore, batches, plan, read, read_at_every_split, values
from tests.support.shared_data import shared_data

CLEAN = [{"id": "007", "name": "Zoë, A"}, {"id": "2", "name": ""}]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.csv", 'id,name\n007,"Zoë, A"\n2,\n', {}),
        ("A.CSV", '\ufeff"id","name"\r\n"007","Zoë, A"\r\n"2",""', {}),
        ("a.csv", "id;name\r007;Zoë, A\r2;\r", {}),
        ("a.csv", "id|name\n007|Zoë, A\n2|\n", {}),
        ("a.csv", "id\tname\n007\tZoë, A\n2\t\n", {}),
        ("a.tsv", "id\tname\n007\tZoë, A\n2\t\n", {}),
        ("a.csv", '\n,\nid,name\n\n007,"Zoë, A"\n,\n  \n2,\n\n', {}),
        ("a.csv", 'id,name,,\n007,"Zoë, A",,\n2,,,\n', {}),
        ("a.csv", 'id, name \n007, "Zoë, A"\n2, \n', {}),
        ("a.csv", "sep=:\nid:name\n007:Zoë, A\n2:\n", {}),
        ("a.csv", "id§name\n007§Zoë, A\n2§\n", {"delimiter": "§"}),
        ("a.csv", '"Title\nid;name\n007;Zoë, A\n2;\n', {"skip_rows": 1}),
        ("a.txt", "id;name\n007;Zoë, A\n2;\n", {"format": "csv", "encoding": "utf-16"}),
    ],
)
def test_files_as_people_save_them(name, text, options):
    data = text.encode(options.get("encoding", "utf-8"))
    assert read_at_every_split(name, data, **options) == CLEAN


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('"a\nb",c\n"1\r\nx,y\n","""\n"\n', [{"a\nb": "1\r\nx,y\n", "c": '"\n'}]),
        ('a,b\n5" nail,"x\n1,2"\n3,6"\n', [{"a": '5" nail', "b": "x\n1,2"}, {"a": "3", "b": '6"'}]),
        ("a,b\na,b\n", [{"a": "a", "b": "b"}]),
        (",a\n0,x\n", [{"": "0", "a": "x"}]),
        ('a\n""\n"x,y"\n', [{"a": ""}, {"a": "x,y"}]),
        ("a,b;c\n1;2\n", [{"a,b": "1", "c": "2"}]),
        ("a,b\n 1 , 2\n", [{"a": " 1 ", "b": " 2"}]),
        ('a, b\n1, "x\n2, y"\n', [{"a": "1", "b": "x\n2, y"}]),
        ("a,b\n", []),
    ],
)
def test_rows_stay_intact(text, rows):
    assert read_at_every_split("a.csv", text.encode()) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Sales\na,b\n1,2\n", "line 1: .*`skipRows`"),
        ("Sales\na;b\n1;2\n", "line 1: .*`skipRows`"),
        ("Sales\n" + "note\n" * 9 + "a;b\n1;2\n3;4\n", "line 1: .*`skipRows`"),
        ("Sales,,\na,b,c\n1,2,3\n", "line 2: .*`skipRows`"),
        ("a,b\n1,2\n3\n", "line 3: the number of cells is 1.*`skipBadRecords`"),
        ('a,b\n"\n",2\n3,4,5\n', "line 4: the number of cells is 3"),
        ("a,b,a\n1,2,3\n", "line 1: 2 columns have the name 'a'.*`format: lines`"),
        ("a,b;c\n1,2;3\n", "line 1: .*set `delimiter`"),
        ('a,b\n"x"y,2\n', "line 2: text follows a closing quote"),
        ("a,\udce9\n1,2\n", "line 1: byte 0xe9 .*`encoding`"),
        ("a,b\n1,\udce9\n", "line 2: byte 0xe9 .*`encoding`"),
    ],
)
def test_errors_name_the_line_and_the_cure(text, message):
    with pytest.raises(JobError, match=f"^a.csv, {message}"):
        read("a.csv", text.encode(errors="surrogateescape"))


def test_bad_rows_are_skipped_one_by_one():
    data = b'a,b\n1,2\n3\n"x"y,"\n\xff,4\n5,6\n'
    rows = read_at_every_split("a.csv", data, on_bad=lambda bad: None)
    assert rows == [{"a": "1", "b": "2"}, {"a": "5", "b": "6"}]


@pytest.mark.parametrize("rest", [b"3,4\n", b'3,"x"\n', b"3,4\n" * 100_000], ids=len)
def test_rows_that_an_open_quote_swallows_are_never_skipped(rest):
    with pytest.raises(JobError, match=r"line 2: a quote .* not closed") as caught:
        read("a.csv", b'a,b\n1,"2\n' + rest, on_bad=lambda bad: None)
    assert not isinstance(caught.value, BadRecord)


def test_a_cell_may_be_long_but_not_over_the_limit(monkeypatch):
    cell = 'x""\n' * 300_000
    data = f'a,b\n1,"{cell}"\n2,3\n'.encode()
    rows = [{"a": "1", "b": cell.replace('""', '"')}, {"a": "2", "b": "3"}]
    assert read("a.csv", data) == read("a.csv.gz", gzip.compress(data)) == rows
    monkeypatch.setattr(faults, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(LimitExceeded, match="quote never closed"):
        read("a.csv", data)


def test_each_row_is_at_its_own_line():
    store = MemoryStore({"a.csv": b'line,b\n2,\n3,"\n"\n5,\n\n7,\n8,\n'})
    places = {
        row["line"]: batch.place.after(index).describe()
        for batch in batches(store, plan(store, alias=""))
        for index, row in enumerate(batch.values)
    }
    assert places == {line: f"a.csv, line {line}" for line in "23578"}


def test_a_large_file_spreads_evenly_in_bounded_batches():
    rows = [{"n": str(n), "text": 'a "b",\n' * (n % 1000 == 0) + "x" * 20} for n in range(40_000)]
    text = io.StringIO()
    writer = csv.DictWriter(text, ["n", "text"])
    writer.writeheader()
    writer.writerows(rows)
    store = MemoryStore({"a.csv": text.getvalue().encode()})
    planned = plan(store, split=len(text.getvalue()) // 4 + 1)
    sizes = [shard.size for shard in planned.shards]
    assert len(sizes) == 4
    assert max(sizes) - min(sizes) < 100
    assert values(store, planned) == rows
    plain = MemoryStore({"a.csv": b"a,b\n" + b"1234,6789\n" * 50_000})
    assert max(len(batch.values) for batch in batches(plain, plan(plain))) < 15_000


def outcome(data, split, chunk):
    bad = []
    try:
        return read("a.csv", data, split, chunk=chunk, on_bad=bad.append, delimiter=","), len(bad)
    except JobError as error:
        return error.reason


@settings(max_examples=500)
@given(
    st.sampled_from(["a,b\n", "a, b\r"]),
    st.lists(st.sampled_from([*'x,"\n\r ', '","', '\n"', ',"x\n"\n', "x,x\n"]), max_size=16),
    st.integers(1, 6),
    st.integers(1, 20),
)
def test_even_nonsense_reads_the_same_at_any_split(header, tokens, split, chunk):
    data = (header + "".join(tokens)).encode()
    assert outcome(data, split, chunk) == outcome(data, 1000, 1000)


def test_csv_spectrum():
    paths = sorted(shared_data("csv-spectrum").glob("*.csv"))
    assert paths
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_bytes())
        assert read_at_every_split(path.name, path.read_bytes()) == expected


@pytest.mark.parametrize(
    "text",
    [
        "1,apple\n2,pear\n",
        "apple,3.5\n",
        "2024-01-02 10:00:00,x\n",
        "a@b.org;x\n",
        "tt0001,Heat\ntt0002,Alien\n",
        "ann,red\nbob,blue\ncy,red\n",
        "B00X4WHP5E,Great phone\nB07FZ8S74R,Bad case\n",
        "Jan 5 2024,alice\nFeb 6 2024,bob\n",
        "2024-01-01 10:00:00 UTC,alice\n2024-01-01 10:00:00.5 UTC,bob\n",
    ],
)
def test_a_first_row_that_looks_like_data_is_refused(text):
    with pytest.raises(JobError, match=r"line 1: .*looks like data.*`columnNames`.*`header: true`"):
        read("a.csv", text.encode())
    lines = text.count("\n")
    assert len(read_at_every_split("a.csv", text.encode(), column_names=["a", "b"])) == lines
    assert len(read("a.csv", text.encode(), header=True)) == lines - 1


@pytest.mark.parametrize("text", ["word,count\nthe,10\nword,3\n", ",0,1\n0,a,b\n1,c,d\n"])
def test_a_header_may_share_something_with_its_rows(text):
    assert len(read("a.csv", text.encode())) == 2


def test_a_file_that_was_decompressed_but_not_renamed():
    assert read("a.csv.gz", b"a,b\n1,2\n") == [{"a": "1", "b": "2"}]


def test_parts_whose_first_rows_differ_have_no_header():
    store = MemoryStore({"part-00000-c000.csv": b"ann,x\n", "part-00001-c000.csv": b"bob,y\n"})
    with pytest.raises(JobError, match=r"begin with different rows.*`columnNames`"):
        plan(store)
    rows = values(store, plan(store, column_names=["a", "b"]))
    assert rows == [{"a": "ann", "b": "x"}, {"a": "bob", "b": "y"}]


@pytest.mark.parametrize(
    ("text", "header", "firsts"),
    [("x,y\n1,2\n", True, ["1"]), ("a,b\n1,2\n", None, ["1"]), ("a,b\n1,2\n", False, ["a", "1"])],
)
def test_column_names_beside_a_header(text, header, firsts):
    rows = read_at_every_split("a.csv", text.encode(), column_names=["a", "b"], header=header)
    assert [row["a"] for row in rows] == firsts


TYPED = ['"Giliap"', '"Weird Al" Yankovic', '"Unclosed', '5" nail', 'closed"']


def test_a_tsv_whose_quotes_are_plain_text():
    data = "n\ttitle\n" + "".join(f"{n}\t{title}\n" for n, title in enumerate(TYPED))
    assert [row["title"] for row in read_at_every_split("a.tsv", data.encode())] == TYPED


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("titles", [TYPED, ["a\tb"], ["plain", "two\nlines"]])
def test_a_tsv_that_a_spreadsheet_quoted(titles, quoting):
    rows = [("n", "title"), *enumerate(titles)]
    csv.writer(text := io.StringIO(), delimiter="\t", quoting=quoting).writerows(rows)
    assert [r["title"] for r in read_at_every_split("a.tsv", text.getvalue().encode())] == titles


@pytest.mark.parametrize(
    ("text", "as_double", "as_none"),
    [
        ('a\tb\n"x\t1\ny"\t2\n', ["x\t1\ny"], ['"x', 'y"']),
        ('a\tb\n"x"\t1\n', ["x"], ['"x"']),
        ('a\tb\n""\t1\n"x"\t2\n', ["", "x"], ['""', '"x"']),
    ],
)
def test_a_tsv_that_can_be_read_both_ways_needs_quoting(text, as_double, as_none):
    for split in (3, 1000):
        with pytest.raises(JobError, match=r"line 2: .*set `quoting`"):
            read("a.tsv", text.encode(), split, on_bad=lambda bad: None)
    for quoting, cells in (("double", as_double), ("none", as_none)):
        rows = read_at_every_split("a.tsv", text.encode(), quoting=quoting)
        assert [row["a"] for row in rows] == cells


@pytest.mark.parametrize("delimiter", ",\t")
def test_sparks_backslashes(delimiter):
    rows = ["a,b", r'"ends with \"",C:\dir', r'"say \"hi\" \\ \n",x', '"two\n\\"lines",""']
    data = "\n".join(rows).replace(",", delimiter).encode()
    with pytest.raises(JobError, match="set `quoting` to backslash"):
        read("a.csv", data, on_bad=lambda bad: None)
    assert read_at_every_split("a.csv", data, quoting="backslash") == [
        {"a": 'ends with "', "b": r"C:\dir"},
        {"a": r'say "hi" \ \n', "b": "x"},
        {"a": 'two\n"lines', "b": ""},
    ]


def test_a_backslash_before_a_closing_quote_is_no_escape():
    data = rb"a,b" + b"\n" + rb'"C:\dir\","{\""k\"": 1}"'
    assert read_at_every_split("a.csv", data) == [{"a": "C:\\dir\\", "b": r"{\"k\": 1}"}]


def test_a_row_that_is_bad_either_way_is_only_a_bad_record():
    data = b'a\tb\n"x"\n1\t2\n'
    assert read_at_every_split("a.tsv", data, on_bad=lambda bad: None) == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize("options", [{}, {"column_names": ["a", "b"]}])
def test_a_row_of_quoted_empty_cells_is_data(options):
    data = (b"" if options else b"a,b\n") + b'"",""\n,\n\n,""\nx,y\n'
    empty = {"a": "", "b": ""}
    assert read_at_every_split("t.csv", data, **options) == [empty, empty, {"a": "x", "b": "y"}]


def test_mysqls_escapes_inside_quotes_are_read():
    data = b'id,t\n1,"top\\\nbottom"\n2,"a\\0b \\"c\\" \\\\0"\n'
    rows = read_at_every_split("t.csv", data, quoting="backslash")
    assert [row["t"] for row in rows] == ["top\nbottom", 'a\0b "c" \\0']


@pytest.mark.parametrize(
    "rows",
    [b'1,"top\\\nbottom",x\n', b"1,top\\\nbottom,x\n", b"1,x,top\\\nbottom\n", b"1,a\\,b,x\n"],
)
def test_mysqls_escapes_are_otherwise_refused_by_name_and_never_skipped(rows):
    data = b"id,t,u\n0,a,b\n" + rows
    for split in range(1, len(data) + 1):
        with pytest.raises(JobError, match=r"line [34]: .*MySQL"):
            read("t.csv", data, split, on_bad=lambda bad: None)


def test_backslashes_that_only_end_a_path_are_text():
    data = b"from,to\nC:\\a\\,D:\\\nE:\\,F:\\\n"
    rows = read_at_every_split("t.csv", data)
    assert rows == [{"from": "C:\\a\\", "to": "D:\\"}, {"from": "E:\\", "to": "F:\\"}]


@pytest.mark.parametrize(
    ("data", "names"),
    [
        (b'"h"\t"w"\n"r1"\t1.5\t4\n"r2"\t2\t3\n', ["row", "h", "w"]),
        (b"h\tw\nr1\t1.5\t\nr2\t2\t3\n", ["row", "h", "w"]),
        (b'"h"\n"r1"\t1.5\n"r2"\t2\n', ["row", "h"]),
    ],
)
def test_rs_row_names_are_refused_by_name_and_the_advice_works(data, names):
    with pytest.raises(JobError, match=r"row names.*`columnNames` and set `header: true`"):
        read("t.tsv", data, on_bad=lambda bad: None)
    rows = read_at_every_split("t.tsv", data, column_names=names, header=True)
    assert [(row["row"], row["h"]) for row in rows] == [("r1", "1.5"), ("r2", "2")]
