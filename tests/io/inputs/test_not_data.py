"""What is not data is never a record: it is left out where that is certain, or else refused."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.errors import JobError
from tests.support.files import BUCKET, MemoryStore, plan, read, values
from tests.support.inline import run_inline

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 4096\n" % 7
PAGE = b"\n<!DOCTYPE html>\n<html>\n<body>Sign in</body>\n</html>\n"
REFUSAL = b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>'
NAMES = ["a.csv", "a.jsonl", "a.json", "a.parquet", "a.txt", "a.csv.gz", "a"]


@pytest.mark.parametrize("split", [20, 1000])
@pytest.mark.parametrize(
    ("name", "format"), [*((name, None) for name in NAMES), ("a", "whole"), ("a.jpg", "file")]
)
def test_a_pointer_is_refused_in_every_format(name, format, split):
    with pytest.raises(JobError, match=rf"{name} is not the data but a Git LFS pointer"):
        read(name, POINTER, split, format=format, on_bad=lambda bad: None)


@pytest.mark.parametrize("page", [PAGE, REFUSAL])
@pytest.mark.parametrize("name", NAMES)
def test_a_page_in_place_of_the_data_is_refused(name, page):
    with pytest.raises(JobError, match=rf"{name} is not the data but an HTML or XML page"):
        read(name, page, 20, on_bad=lambda bad: None)


@pytest.mark.parametrize(("name", "format"), [("a.html", None), ("a.txt", "lines"), ("a", "whole")])
def test_a_page_that_is_the_input_is_read(name, format):
    assert "Sign in" in "".join(read(name, PAGE, format=format))


def names_read(names, path="d", **options):
    store = MemoryStore({f"d/{name}": b'{"a": 1}\n' for name in names})
    planned = plan(store, BUCKET + path, **options)
    return [piece.url.removeprefix(f"{BUCKET}d/") for s in planned.shards for piece in s.pieces]


@pytest.mark.parametrize(
    ("data", "others", "options"),
    [
        ("train.jsonl", ["README.md", "dataset_infos.json", "LICENSE"], {}),
        ("train.json", ["dataset_infos.json"], {"path": "d/*.json"}),
        ("train.txt", ["README.md", "dataset_info.json"], {}),
        ("data/a.json", ["manifest-summary.json", "manifest-files.md5"], {}),
        ("0000_part_00", ["manifest", "README.md"], {"format": "csv"}),
        ("a.parquet", ["manifest.json", "SHA256SUMS"], {}),
    ],
)
def test_files_that_surely_describe_the_data_are_left_out(data, others, options):
    assert names_read([data, *others], **options) == [data]


@pytest.mark.parametrize(
    ("data", "other"),
    [("train.txt", "README.md"), ("a.jsonl", "manifest.json"), ("0000_part_00", "outmanifest")],
)
def test_a_doubtful_file_is_refused_by_name_until_the_path_decides(data, other):
    with pytest.raises(JobError, match=f"{other} may describe the data"):
        names_read([data, other])
    assert names_read([data, other], f"d/{data[0]}*") == [data]
    assert names_read([data, other], "d/**") == sorted([data, other])


@pytest.mark.parametrize(
    ("names", "path"),
    [
        (["README.md", "guide.md"], "d"),
        (["a/README.md", "b/README.md"], "d"),
        (["a.json", "dataset_infos.json"], "d/{a.json,dataset_infos.json}"),
    ],
)
def test_such_a_file_is_data_among_its_kind_or_when_it_is_named(names, path):
    assert names_read(names, path) == names


def test_the_job_says_what_it_left_out(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/train.jsonl").touch()
    (tmp_path / "in/README.md").write_text("An empty dataset")
    job = run_inline("job = mr.Job()", [{"path": f"{tmp_path}/in", "alias": "in"}], tmp_path / "o")
    assert (job.lines(), job.result().notes) == ([], ["Left out as no data: in/README.md"])


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("name", ["df.parquet.gzip", "df.parquet.gz", "df.pq", "df.zstd"])
def test_parquet_is_known_whatever_its_name_says_of_compression(name):
    assert read(name, parquet(a=[1])) == [{"a": 1}]


def test_a_folders_value_may_hold_an_equals_sign():
    assert read("q=a=b/p.jsonl", b'{"n": 1}') == [{"n": 1, "q": "a=b"}]


@pytest.mark.parametrize(
    ("extension", "old", "new"),
    [
        ("parquet", parquet(id=["1"]), parquet(id=["2"], tag=["b"])),
        ("csv", b"id\n1\n", b"id,tag\n2,b\n"),
        ("jsonl", b'{"id":"1"}\n' * 100_001, b'{"id":"2","tag":"b"}\n'),
    ],
    ids=["parquet", "csv", "jsonl"],
)
def test_columns_may_name_what_only_some_files_have(extension, old, new):
    store = MemoryStore({f"1.{extension}": old, f"2.{extension}": new})
    assert values(store, plan(store, columns=["id", "tag"]))[-2:] == [
        {"id": "1"},
        {"id": "2", "tag": "b"},
    ]
    assert values(store, plan(store, columns=["tag"]))[-2:] == [{}, {"tag": "b"}]
    with pytest.raises(JobError, match=r"names 'tga', but the columns of .* are: id, tag"):
        plan(store, columns=["tga"])
