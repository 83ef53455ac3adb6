"""Tar and bytes as inputs, checked against what `tarfile` writes."""

import gzip
import io
import os
import tarfile

import pytest
import webdataset

from podreduce.storage import Router
from tests.support.inline import run_inline

SHOW = "job = mr.Job(map=lambda path, value: [(path.split('/in/')[1], repr(value))])"


def packed(members, **options):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", **options) as archive:
        for name, content in members:
            header = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                header.size = len(content)
            else:
                header.type, header.linkname = content[0], "a.txt"
            archive.addfile(header, io.BytesIO(content) if header.size else None)
    return data.getvalue()


@pytest.fixture
def read(tmp_path):
    def run(files, cache=None, **options):
        (tmp_path / "in").mkdir(exist_ok=True)
        for name, data in files.items():
            (tmp_path / "in" / name).write_bytes(data)
        output = {"path": f"{tmp_path}/out", "overwrite": True}
        fields = {"cache": {"path": f"{tmp_path}/cache"}} if cache else {}
        return run_inline(SHOW, [{"path": f"{tmp_path}/in", **options}], output, **fields)

    return run


LONG = "é" * 100
MEMBERS = [
    ("./d.x", [tarfile.DIRTYPE]),
    ("label", [b"V"]),
    ("./d.x/._a.txt", b"of a Mac"),
    ("./d.x/a.txt", b"1"),
    ("./d.x/a.seg.png", b""),
    (f"{LONG}.txt", b"2"),
    ("README", b"3"),
]


@pytest.mark.parametrize("name", ["s.tar", "s.tar.gz", "s.tgz"])
@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_members_in_a_row_are_one_sample(read, name, format):
    data = packed(MEMBERS, format=format)
    assert read({name: data if name == "s.tar" else gzip.compress(data)}).lines() == [
        f"{name}/d.x/a\t{{'txt': b'1', 'seg.png': b''}}",
        f"{name}/{LONG}\t{{'txt': b'2'}}",
        f"{name}/README\t{{'': b'3'}}",
    ]


def test_joined_archives_are_read_to_the_end(read):
    data = packed([("a.txt", b"1")]) + packed([]) + packed([("b.txt", b"2")])
    assert len(read({"s.tar": data}).lines()) == 2


WHOLE = packed([("a.txt", b"x" * 600), ("b.txt", b"y" * 600), ("c.txt", b"z")])
DAMAGED = {
    "cut between members": WHOLE[:1536],
    "cut in a header": WHOLE[:1700],
    "cut in a member": WHOLE[:2100],
    "a changed header": WHOLE[:1536] + b"?" + WHOLE[1537:],
    "a blanked header": WHOLE[:1536] + bytes(512) + WHOLE[2048:],
    "cut gzip": gzip.compress(WHOLE)[:-4],
    "no tar": b"some text\n" * 100,
    "a link": packed([("a.txt", b"1"), ("b.txt", [tarfile.LNKTYPE])]),
    "a name twice": packed([("a.txt", b"1"), ("a.txt", b"2")]),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_tar_is_an_error_that_names_it(read, tmp_path, damage):
    status = read({"s.tar": DAMAGED[damage]}).status
    assert status.reason == "BadInput" and "in/s.tar" in status.message
    assert not os.path.exists(tmp_path / "out/_SUCCESS")


def test_bytes_are_the_file_as_it_is_stored_also_with_the_cache(read):
    files = {
        "README.md": b"a",
        "_DSC.jpg": b"",
        "b.gz": gzip.compress(b"b", mtime=0),
        "c.tar": b"\xff",
        "d": b"",
    }
    expected = [f"{name}\t{data!r}" for name, data in files.items()]
    assert read(files, cache=True, format="bytes").lines() == expected
    again = read({"e": b""}, cache=True, format="bytes")
    assert again.lines() == [*expected, "e\tb''"]
    assert again.result().counters["map.reused_tasks"] == 1


def test_members_that_lie_apart_are_refused_before_map_meets_half_a_sample(tmp_path):
    (tmp_path / "s.tar").write_bytes(
        packed((f"{n}.{e}", b"x") for e in ("jpg", "txt") for n in "01")
    )
    source = "job = mr.Job(map=lambda name, sample: [(name, sample['txt'])])"
    job = run_inline(source, [{"path": f"{tmp_path}/s.tar"}], tmp_path / "out")
    assert job.status.reason == "BadInput"
    assert "0.jpg and 0.txt apart" in job.status.message and "--sort=name" in job.status.message


def test_tars_that_were_joined_may_repeat_a_name(read):
    shard = packed([("0.jpg", b"1"), ("0.txt", b"2"), ("1.txt", b"3")])
    assert len(read({"s.tar": shard + shard}).lines()) == 4


def test_tar_to_tar_gives_what_webdataset_reads(root, tmp_path):
    Router().put(f"{root}/in/s.tar", packed([("a/7.jpg", b"1"), ("a/7.txt", b"2")]))
    source = "job = mr.Job(map=lambda name, sample: [(name, {'__key__': name, **sample})])"
    job = run_inline(source, [{"path": f"{root}/in"}], {"path": f"{tmp_path}/out", "format": "tar"})
    (sample,) = webdataset.WebDataset(job.result().parts, shardshuffle=False)
    assert sample["__key__"] == f"{root}/in/s.tar/a/7".removeprefix("s3://").lstrip("/")
    assert (sample["jpg"], sample["txt"]) == (b"1", b"2")
