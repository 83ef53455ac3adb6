import os

import pytest

from podreduce.errors import JobError
from podreduce.io.formats.names import folder_columns, is_part_name, part_name
from podreduce.io.inputs.listing import list_files, root_of, would_read
from podreduce.storage import Router
from tests.support.files import BUCKET, MemoryStore, batches, plan

NAMES = [
    "in/_SUCCESS",
    "in/.git/x.txt",
    "in/a",
    "in/b.txt",
    "in/sub/_tmp/d.txt",
    "in/sub/c.txt",
    "in2/b",
    "odd[1]/e[2].txt",
    "odd1/f.txt",
    "hive/_day=1/x",
    "hive/_day=2",
    "hive/_tmp/day=3/x",
    "lake/hudi/.hoodie/hoodie.properties",
    "lake/hudi/day=1/x.parquet",
    "lake/iceberg/metadata/v1.metadata.json",
    "lake/iceberg/data/x.parquet",
    "plain/metadata/notes.json",
    "plain/data/x.parquet",
    "table/_delta_log/0.json",
    "table/day=1/x.parquet",
]


@pytest.fixture(params=["folder", "s3"])
def listed(request, tmp_path):
    if request.param == "s3":
        store, root = MemoryStore(dict.fromkeys(NAMES, b"x")), BUCKET
    else:
        store, root = Router(), f"{tmp_path}/"
        for name in NAMES:
            store.put(root + name, b"x")
    return lambda path: [file.url.removeprefix(root) for file in list_files(store, root + path)]


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("in", ["in/a", "in/b.txt", "in/sub/c.txt"]),
        ("in/", ["in/a", "in/b.txt", "in/sub/c.txt"]),
        ("in/*", ["in/a", "in/b.txt", "in/sub/c.txt"]),
        ("in/*.txt", ["in/b.txt"]),
        ("in/**/*.txt", ["in/b.txt", "in/sub/c.txt"]),
        ("in/**", ["in/a", "in/b.txt", "in/sub/c.txt"]),
        ("in?/[a-c]", ["in2/b"]),
        ("in/_SUCCESS", ["in/_SUCCESS"]),
        ("in/_*", ["in/_SUCCESS"]),
        ("in/sub/_tmp", ["in/sub/_tmp/d.txt"]),
        ("hive", ["hive/_day=1/x", "hive/_day=2"]),
        ("hive/*/x", ["hive/_day=1/x"]),
        ("plain/data", ["plain/data/x.parquet"]),
        ("odd[1]", ["odd[1]/e[2].txt"]),
        ("odd[1]/*.txt", ["odd[1]/e[2].txt"]),
        ("odd[1]/e[2].txt", ["odd[1]/e[2].txt"]),
    ],
)
def test_what_a_path_names(listed, path, names):
    assert listed(path) == names


@pytest.mark.parametrize("path", ["i", "in/*.csv", "nowhere/*"])
def test_a_path_that_matches_nothing(listed, path):
    with pytest.raises(JobError, match="no input file matches") as caught:
        listed(path)
    assert caught.value.reason == "InputMissing"


@pytest.mark.parametrize("path", ["table", "", "table/*/*.parquet", "t*", "table/day=1"])
def test_a_delta_table_is_refused(listed, path):
    with pytest.raises(JobError, match="table is a Delta table"):
        listed(path)


@pytest.mark.parametrize(
    ("path", "root"),
    [("/x/a.txt", "/x/a.txt"), ("/x/y*/z", "/x"), ("/*", "/"), ("s3://b/*.txt", "s3://b")],
)
def test_root_of(path, root):
    assert root_of(path) == root


@pytest.mark.parametrize(
    ("path", "alias", "key"),
    [
        ("in", None, "s3://b/in/a.txt"),
        ("in", "books", "books/a.txt"),
        ("in/", "books/", "books/a.txt"),
        ("in/*.txt", "*.txt", "a.txt"),
        ("in/a.txt", "b.txt", "b.txt"),
    ],
)
def test_the_key_is_the_path_as_the_user_gave_it(path, alias, key):
    store = MemoryStore({"in/a.txt": b"x"})
    [batch] = batches(store, plan(store, BUCKET + path, alias=alias))
    assert next(iter(batch.keys)) == batch.place.path == key


@pytest.mark.parametrize(
    ("path", "folder", "overlaps"),
    [
        ("in", "in", True),
        ("in/", "in/out", True),
        ("out/part-00000", "out", True),
        ("out/*.txt", "out", True),
        ("*", "out", True),
        ("*/part-*.parquet", "out", True),
        ("**/*.gz", "deep/out", True),
        ("in", "in2", False),
        ("*.txt", "out", False),
        ("**/*.txt", "out", False),
        ("in*/*", "out", False),
    ],
)
@pytest.mark.parametrize("root", ["/nowhere/", BUCKET])
def test_would_read(root, path, folder, overlaps):
    assert would_read(root + path, root + folder) is overlaps


def test_would_read_sees_through_links(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "in")
    assert would_read(f"{tmp_path}/link/*", f"{tmp_path}/in/out")
    assert would_read(f"{tmp_path}/in", f"{tmp_path}/link/out")


def test_a_glob_lists_only_what_begins_as_it_does(s3):
    store, listed = Router(), []
    for name in ("day=1/a", "day=20/a", "day=21/a", "day=3/a"):
        store.put(f"{s3}/{name}", b"x")
    list_all = store.list
    store.list = lambda *place: iter(listed.extend(found := list(list_all(*place))) or found)
    assert list_files(store, f"{s3}/day=2*/*") == listed and len(listed) == 2


@pytest.mark.parametrize(
    ("mark", "words"), [(f"_claim-a-{1:016}", "not finished"), ("_delta_log/0.json", "Delta")]
)
def test_such_a_glob_still_sees_what_marks_its_folder(mark, words):
    with pytest.raises(JobError, match=words):
        list_files(MemoryStore({f"in/{mark}": b"", "in/part-0": b"x"}), f"{BUCKET}in/part-*")


def test_a_folder_named_null_is_that_word():
    assert folder_columns("t/a=NULL/b=__HIVE_DEFAULT_PARTITION__/x") == {"a": "NULL", "b": None}


def test_part_names():
    names = {
        "part-00003": (3, "text", None),
        "part-00003.gz": (3, "raw", "gzip"),
        "part-123456.jsonl.zst": (123456, "jsonl", "zstd"),
        "part-00000.pairs": (0, "pairs", None),
        "part-00000.parquet": (0, "parquet", "gzip"),
    }
    assert [part_name(*part) for part in names.values()] == list(names)
    assert all(map(is_part_name, names))
    assert not any(map(is_part_name, ["part-1", "part-00000.bak", "x/part-00000", "_SUCCESS"]))


def test_a_pipe_is_refused_as_one(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(JobError, match="save it to a file"):
        list_files(Router(), f"{tmp_path}/pipe")


@pytest.mark.parametrize("pattern", ["", "**", "**/*", "**/*.txt"])
def test_a_link_back_up_repeats_no_file(tmp_path, pattern):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/up").symlink_to("..")
    (tmp_path / "x.txt").touch()
    assert [file.url for file in list_files(Router(), f"{tmp_path}/{pattern}")] == [
        f"{tmp_path}/x.txt"
    ]


@pytest.mark.parametrize("pattern", ["", "*.txt", "**/*.txt", "gone.txt"])
def test_a_broken_link_is_not_passed_over(tmp_path, pattern):
    (tmp_path / "x.txt").touch()
    (tmp_path / "gone.txt").symlink_to("unmounted")
    with pytest.raises(JobError, match=r"gone\.txt is a link to unmounted"):
        list_files(Router(), f"{tmp_path}/{pattern}")
    assert len(list_files(Router(), f"{tmp_path}/**/x.txt")) == 1


def test_a_glob_passes_over_no_folder_that_it_cannot_read(tmp_path, monkeypatch):
    def listdir(folder, real=os.listdir):  # root can read any real folder
        if folder.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(folder)

    (tmp_path / "x.txt").touch()
    (tmp_path / "locked").mkdir()
    monkeypatch.setattr(os, "listdir", listdir)
    with pytest.raises(JobError, match="locked: Permission denied"):
        list_files(Router(), f"{tmp_path}/**/*.txt")


@pytest.mark.parametrize("below", ["", "/d*", "/*/*.parquet"])
@pytest.mark.parametrize(("table", "folder"), [("Hudi", "day=1"), ("Iceberg", "data")])
def test_other_tables_that_keep_old_rows_are_refused(listed, table, folder, below):
    for path in (f"lake/{table.lower()}{below}", f"lake/{table.lower()}/{folder}"):
        with pytest.raises(JobError, match=f"{table} table"):
            listed(path)
