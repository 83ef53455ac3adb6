"""Reading what a job wrote, from the program that ran it."""

import pickle
from datetime import date
from pathlib import Path

import pytest

import podreduce as mr
from podreduce.errors import JobError


def rows(path, line):
    number = int(line)
    mr.emit("odd" if number % 2 else "even", line, None)
    yield f"k{number}", {"n": number, "lang": "en" if number < 3 else "fr"}


def blobs(path, line):
    yield f"{line}.bin", line.encode()


job = mr.Job(map=rows)
NAMED = {name: {"path": name, "format": "text"} for name in ("odd", "even", "none")}
PAIRS = [(f"k{n}", {"n": n, "lang": "en" if n < 3 else "fr"}) for n in (1, 2, 3)]


@pytest.fixture(autouse=True)
def _in_a_folder_with_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").write_text("1\n2\n3\n")


@pytest.mark.parametrize(
    "options",
    [
        {"output_format": "pairs"},
        {"output_format": "jsonl", "compression": "gzip", "partition_output_by": "lang"},
        {"output_format": "parquet", "partition_output_by": ["lang"]},
    ],
)
def test_pairs_and_rows_come_back_with_their_types(options):
    result = job.run("in", "day=1/out", named_outputs=NAMED, split_size=2, **options)
    assert list(pickle.loads(pickle.dumps(result)).pairs()) == PAIRS
    assert result.to_arrow().to_pylist() == [{"key": key, **row} for key, row in PAIRS]
    assert list(result.pairs("odd")) == [("1", None), ("3", None)]
    assert (list(result.pairs("none")), len(result.to_arrow("none"))) == ([], 0)
    with pytest.raises(KeyError, match="'odd'"):
        list(result.pairs("od"))


@pytest.mark.parametrize(
    ("format", "first"),
    [
        ("text", ("k1", '{"n":1,"lang":"en"}')),
        ("csv", ("k1", {"n": "1", "lang": "en"})),
    ],
)
def test_text_and_csv_give_strings(format, first):
    pairs = list(
        job.run("in", "out", output_format=format, named_outputs=NAMED, reducers=2).pairs()
    )
    assert (min(pairs), len(pairs)) == (first, 3)


def test_files_and_samples_come_back_and_raw_bytes_are_refused():
    def written(format):
        return list(mr.Job(map=blobs).run("in", format, output_format=format).pairs())

    assert written("files")[0] == ("1.bin", b"1")
    assert written("tar")[0] == ("1", {"bin": b"1"})
    with pytest.raises(JobError, match="Open the files in `parts`"):
        written("raw")


def test_mixed_types_make_no_table():
    mixed = mr.Job(map=lambda path, line: [(line, date.min if line == "1" else line)])
    with pytest.raises(JobError, match="make no table"):
        mixed.run("in", "out", output_format="pairs").to_arrow()


def test_a_later_jobs_output_is_not_taken_for_this_ones():
    first = mr.Job().run("in", "out")
    begun = first.pairs()
    next(begun)
    mr.Job().run("in", "out", overwrite=True)
    for pairs in (begun, first.pairs()):
        with pytest.raises(JobError, match="has since been replaced"):
            list(pairs)


def test_text_that_looks_compressed_is_text():
    odd = mr.Job(map=lambda path, line: [("BZh91AY&SY\0", line)])
    assert next(odd.run("in", "out").pairs()) == ("BZh91AY&SY\0", "1")
