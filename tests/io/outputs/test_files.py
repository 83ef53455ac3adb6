"""The outputs `files`, `tar` and `csv`, `write` and `rowsPerFile`, checked by others' readers."""

import csv
import gzip
import io
import os
import random
import tarfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
import webdataset

import podreduce as mr
from podreduce.errors import JobError, Unavailable
from podreduce.io.outputs import path_checks
from podreduce.io.outputs.download import copy_outputs
from podreduce.io.outputs.reading import result_as_text
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Router
from podreduce.storage.folder import FolderStore
from tests.support.inline import (
    InlineJob,
    job_spec,
    names_in,
    run_attempt,
    run_inline,
)
from tests.support.memory import peak_mebibytes

# Each input is one task, and gives the pairs that it lists.
GIVE = "from datetime import date\njob = mr.Job(map=lambda path, line: eval(line){})"


@pytest.fixture
def write(tmp_path):
    def make(format, *tasks, settings="", fields=None, **output):
        output = {"path": f"{tmp_path}/out", "format": format, "overwrite": True, **output}
        texts = [each if isinstance(each, str) else ascii(each) for each in tasks]
        return InlineJob(job_spec(GIVE.format(settings), texts, output, **(fields or {})))

    def run(*arguments, **options):
        return make(*arguments, **options).run()

    run.later = make
    return run


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.name != "_SUCCESS")
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in files}


def cat(job):
    return b"".join(result_as_text(Router(), job.result()))


def test_files_get_their_keys_as_names_and_replace_the_earlier_ones(write, tmp_path):
    job = write("files", [("a/b/c.gz", b"\x1f"), ("d", "é")], [("e.parquet", b""), ("f", b"1")], [])
    found = {"a": False, "a/b": False, "a/b/c.gz": b"\x1f", "d": "é".encode(), "e.parquet": b""}
    assert tree(tmp_path / "out") == found | {"f": b"1"} and cat(job) == "\x1fé1".encode()
    copy_outputs(
        Router(), {"": f"{tmp_path}/out"}, {"": OutputSpec(f"{tmp_path}/got", "text", None, False)}
    )
    assert tree(tmp_path / "got") == tree(tmp_path / "out")

    write("files", [("a", b"2"), ("d/x", b"3")]).result()
    assert tree(tmp_path / "out") == {"a": b"2", "d": False, "d/x": b"3"}
    write("text", [("k", 1)]).result()
    assert tree(tmp_path / "out") == {"part-00000": b"k\t1\n"}


UNFIT = ["../x", "/x", "a/../../x", "a//b", "a/", "", ".", "a\\b", "a\nb", "\ud83d", "x" * 256, 7]
UNFIT += ["𠀀" * 64]
OURS = ["_SUCCESS", "a/_SUCCESS", "_success", "_claim-1", ".podreduce-history", "_podreduce/x"]


@pytest.mark.parametrize("name", UNFIT + OURS, ids=ascii)
def test_a_name_that_leaves_the_output_or_is_ours_is_refused(write, tmp_path, name):
    for format in ("files", "tar"):
        status = write(format, [("fine", b"1"), (name, b"2")]).status
        assert status.reason == "BadPair" and "b'2')" in status.message
        assert names_in(tmp_path / "out") == [] and not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    ("format", "one", "other"),
    [
        ("files", ("a", b"1"), ("a", b"2")),
        ("files", ("a", b"1"), ("a/b/c", b"2")),
        ("tar", ("a", b"1"), ("a", b"2")),
        ("tar", ("a", b"1"), ("a/b", b"2")),
        ("tar", ("a", {"x": b"1"}), ("a.x", b"2")),
    ],
)
def test_a_name_given_twice_is_refused_and_the_earlier_output_stays(
    write, tmp_path, format, one, other
):
    write("files", [("old", b"0")])
    for tasks in ([[one, ("a-b", b""), other]], [[one], [other]]):
        status = write(format, *tasks).status
        assert status.reason == "BadPair" and repr(other) in status.message
        assert names_in(tmp_path / "out") == ["_SUCCESS", "old"]


def test_names_that_the_disk_takes_for_one_are_refused(write, monkeypatch):
    pairs = [("A/x", b"1"), ("a/y", b"2")]
    assert len(write("files", pairs).result().parts) == 2
    monkeypatch.setattr(path_checks, "_ignores_case", lambda folder: True)
    assert "'A' and 'a'" in write("files", pairs).status.message


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_commit_that_is_cut_short_is_finished_or_replaced(
    write, tmp_path, clock, monkeypatch, goes_on
):
    put = FolderStore.put

    def cut_short(store, url, data):
        if url.endswith("out/d"):
            raise Unavailable("cut short")
        put(store, url, data)

    write("files", [("old/a", b"0"), ("b", b"0")])
    job = write.later("files", [("b", b"1"), ("new/c", b"1")], [("d", b"1")])
    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "put", cut_short)
        run_attempt(job.spec, job.run(until="commit"))
    assert "_SUCCESS" not in (names := names_in(tmp_path / "out")) and "new/c" in names
    reader = run_inline("job = mr.Job()", [{"path": f"{tmp_path}/out"}], tmp_path / "next")
    assert "has not finished writing" in reader.status.message
    if goes_on:
        job.run().result()
        assert tree(tmp_path / "out") == {"b": b"1", "new": False, "new/c": b"1", "d": b"1"}
    else:
        for lease in (tmp_path / "out").glob("_claim-*"):
            lease.unlink()
        write("files", [("e", b"2")]).result()
        assert tree(tmp_path / "out") == {"e": b"2"}


def test_files_and_their_folders_are_synced_before_success(write, tmp_path, monkeypatch):
    out, synced = tmp_path / "out", set()

    def note(descriptor):
        if not (out / "_SUCCESS").exists():
            synced.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", note)
    write("files", [("a/b/c", b"1"), ("d", b"")], [("e", b"2")]).result()
    assert {(out / name).stat().st_ino for name in tree(out)} <= synced


def test_the_next_job_reads_all_named_files(write, tmp_path):
    folder = write("files", [(".a", "1"), ("_b/_c", "2"), ("d", "3")]).result().output
    Path(folder, ".DS_Store").write_text("of the Finder")
    source = "job = mr.Job(lambda path, line: [(line, None)])"
    assert run_inline(source, [{"path": folder}], tmp_path / "next").lines() == ["1", "2", "3"]


def test_a_second_pass_of_a_writer_fails_the_job(write):
    settings = ", write=lambda pairs, f: f.write(repr([len([*pairs]),\n[*pairs]]).encode())"
    assert "only once" in write("text", [(0, 1)], settings=settings).status.message


def test_a_file_of_the_users_own_is_never_replaced(write, tmp_path):
    write("files", [("a", b"1")])
    (tmp_path / "out/mine").write_text("mine")
    assert write("files", [("mine", b"2")]).status.reason == "OutputExists"


@pytest.mark.parametrize("fate", [Path.unlink, lambda p: p.write_bytes(bytes(p.stat().st_size))])
@pytest.mark.parametrize("size", ["pack", "names"])
def test_a_lost_pack_or_list_runs_its_task_again(write, tmp_path, clock, fate, size):
    job = write.later("files", [("a", b"123")])
    job.run(until="commit")
    files = sorted(Path(job.scratch, "work/packs").iterdir(), key=lambda p: p.stat().st_size)
    fate(files[size == "names"])
    assert job.run().parts() == [b"123"] and job.ran.count("map-0") == 2


def test_others_read_our_tar_and_its_bytes_repeat(write):
    samples = [
        (f"d/{'é' * 99}{n}", {"txt": f"text {n}", "seg.bin": bytes(n)}) for n in range(505, 520)
    ]
    job = write("tar", samples[:9], samples[9:], [], compression="gzip")
    parts, data = job.result().parts, job.parts()
    found = webdataset.WebDataset(parts, shardshuffle=False)
    assert [(s["__key__"], s["txt"].decode(), s["seg.bin"]) for s in found] == [
        (key, *value.values()) for key, value in samples
    ]
    with tarfile.open(parts[1]) as archive:
        assert {(each.mtime, each.uid, each.uname) for each in archive} == {(0, 0, "")}
    assert write("tar", samples[:9], samples[9:], [], compression="gzip").parts() == data


def test_csv_parts_share_a_header_and_hold_the_rows_of_jsonl(write):
    first = "[('a', {'n': -1.5, 'at': date(2026, 1, 2)})]"
    job = write("csv", first, [], [(None, {"tags": ["x", 1], "n": None, "ok": True}), ("b", 2)])
    header = "key,n,at,tags,ok,value\n"
    rows = ["a,-1.5,2026-01-02,,,\n", "", ',,,"[""x"",1]",true,\nb,,,,,2\n']
    assert [part.decode() for part in job.parts()] == [header + each for each in rows]
    assert cat(job).decode() == header + "".join(rows)
    assert write("csv", []).parts() == [b"key,value\n"]


@pytest.mark.parametrize("seed", range(12))
def test_csv_is_read_back_by_us_by_python_and_by_duckdb(write, tmp_path, seed):
    draw, names = random.Random(seed), ["name", "a b", "c;d"][: 1 + seed % 3]
    signs = ["a", "é", " ", ",", ";", "|", "\t", "\n", "\r", "\r\n", '"', "'", "#", "1"]
    rows = [
        {name: "".join(draw.choices(signs, k=draw.randrange(4))) for name in names}
        for _ in range(60)
    ]
    (part,) = write("csv", [(None, row) for row in rows]).result().parts
    with open(part, newline="", encoding="utf-8") as file:
        assert list(csv.DictReader(file)) == rows
    theirs = duckdb.read_csv(part, header=True, all_varchar=True).fetchall()
    assert [[cell or "" for cell in row] for row in theirs] == [list(r.values()) for r in rows]
    output = {"path": f"{tmp_path}/again", "format": "pairs"}
    again = run_inline("job = mr.Job()", [{"path": part}], output).result()
    assert [row for _, row in mr.read_pairs(again.output)] == rows


@pytest.mark.parametrize("text", ["=1+1", "+a", "-", "@x", "-1+1", "\t=x"])
def test_a_formula_is_refused_until_the_job_says_what_to_do(write, text):
    status = write("csv", [("k", text)]).status
    assert status.reason == "BadPair" and f"('k', {text!r})" in status.message
    assert write("csv", [(None, {text: 1})]).status.reason == "BadPair"
    for formulas, prefix in (("escape", "'"), ("keep", "")):
        (part,) = write("csv", [(text, "-1e3"), ("+.5", -2)], formulas=formulas).parts()
        rows = list(csv.reader(io.StringIO(part.decode())))
        assert rows[1:] == [[prefix + text, "-1e3"], ["+.5", "-2"]]


SAVE = ", write=lambda pairs, f: __import__('numpy').save(f, [v for _, v in pairs]), suffix='.npy'"


def test_a_writer_of_ones_own_makes_each_part_that_has_pairs(write):
    parts = write("text", [(0, 1), (0, 2)], [], [(0, 3)], settings=SAVE).result().parts
    found = {os.path.basename(part): np.load(part).tolist() for part in parts}
    assert found == {"part-00000.npy": [1, 2], "part-00002.npy": [3]}


@pytest.mark.parametrize(
    ("settings", "output", "message"),
    [
        (", write=lambda pairs, f: f.write(next(pairs)[1])", {}, "write returned after 1 pairs"),
        (", write=lambda pairs, f: list(pairs)", {}, "write wrote nothing"),
        (", write=lambda pairs, f: 1 / 0", {}, "ZeroDivisionError"),
        (", write=lambda pairs: 1", {}, "write is called with (pairs, file)"),
        (", write=print, suffix='/../x'", {}, "suffix is an extension"),
        (", write=print).then(", {}, "its pairs go to no output"),
        (SAVE, {"format": "jsonl"}, "give no output format"),
        (SAVE, {"maxFileSize": "1Mi"}, "rowsPerFile sets their size"),
    ],
)
def test_a_writer_that_would_lose_pairs_is_refused(write, settings, output, message):
    format = output.get("format", "text")
    rest = {name: value for name, value in output.items() if name != "format"}
    assert (
        message in write(format, [(0, b"1"), (0, b"2")], settings=settings, **rest).status.message
    )


def test_job_test_calls_the_writer():
    job = mr.Job(write=lambda pairs, file: file.writelines(value for _, value in pairs))
    found = job.test([(0, b"a"), (1, b"b")])
    assert (found, found.written) == ([(0, b"a"), (1, b"b")], b"ab")


ROWS_IN = {
    "text": lambda path: Path(path).read_text().split()[::2],
    "csv": lambda path: [row["key"] for row in csv.DictReader(Path(path).read_text().split())],
    "parquet": lambda path: pq.read_table(path)["key"].to_pylist(),
    "tar": lambda path: tarfile.TarFile(path).getnames(),
    "pairs": lambda path: [key for key, _ in mr.read_pairs(path)],
}


@pytest.mark.parametrize("format", ROWS_IN)
@pytest.mark.parametrize(("rows", "split_size"), [(7, 50), (10, "1Mi"), (100, 50)])
def test_rows_per_file_is_exact_across_tasks(write, format, rows, split_size):
    keys = [f"k{n}" for n in range(50)]
    pieces = [keys[:3], [], keys[3:31], keys[31:]]
    job = write(
        format,
        *([(key, "v") for key in piece] for piece in pieces),
        rowsPerFile=rows,
        fields={"splitSize": split_size},
    )
    parts = job.result().parts
    assert list(map(ROWS_IN[format], parts)) == [keys[at : at + rows] for at in range(0, 50, rows)]
    assert [Path(part).name[:10] for part in parts] == [f"part-{n:05}" for n in range(len(parts))]


def test_rows_per_file_changes_no_row_and_no_order(tmp_path):
    source = "job = mr.Job(lambda _, line: [(w, 'x' * 900) for w in line.split()], reducers=3)"
    source += ".then(reduce=lambda k, v: [(k, 1)])"
    inputs = [" ".join(map(str, range(3000)))]
    plain = run_inline(source, inputs, tmp_path / "plain")
    exact = run_inline(source, inputs, {"path": f"{tmp_path}/exact", "rowsPerFile": 1000})
    assert len(plain.parts()) > 1 and exact.lines() == plain.lines() and len(exact.parts()) == 3


def test_rows_per_file_serves_streaming_and_no_rows(podreduce, tmp_path, write):
    (tmp_path / "in").write_text("c\nb\na\n")
    words = (
        f"run -i {tmp_path}/in -o {tmp_path}/sorted --mapper cat --reducer cat --rows-per-file 2"
    )
    podreduce(words)
    assert [p.read_text() for p in sorted(tmp_path.glob("sorted/part-*"))] == [
        "a\t\nb\t\n",
        "c\t\n",
    ]
    assert write("text", [], rowsPerFile=2).parts() == [b""]


GRAPH = """
import numpy as np
def rows(path, line):
    mr.emit("seen", f"{line}/seen", line)
    yield line, {line: line}
def save(pairs, file):
    np.save(file, [key for key, _ in pairs])
first = mr.Job(map=rows)
job = first.also(samples=first, arrays=first.then(write=save, suffix=".npy"))
"""


def test_all_of_them_work_as_named_outputs_and_come_from_the_cache(tmp_path):
    def run(folder, inputs, **fields):
        named = {
            "seen": {"path": f"{folder}/seen", "format": "files"},
            "samples": {"path": f"{folder}/samples", "format": "tar", "rowsPerFile": 2},
            "arrays": {"path": f"{folder}/arrays", "rowsPerFile": 2},
        }
        output = {"path": f"{folder}/main", "format": "csv", "compression": "gzip"}
        job = run_inline(GRAPH, inputs, output, namedOutputs=named, **fields)
        job.result()
        return job, {name: tree(folder / name) for name in ("main", *named)}

    cache = {"path": f"{tmp_path}/cache"}
    _, plain = run(tmp_path / "plain", ["a", "b", "c"])
    assert plain["seen"]["b/seen"] == b"b" and len(plain["samples"]) == 2
    assert np.load(io.BytesIO(gzip.decompress(plain["arrays"]["part-00001.npy.gz"]))) == ["c"]
    assert gzip.decompress(plain["main"]["part-00001.csv.gz"]) == b"key,a,b,c\nb,,b,\n"
    assert run(tmp_path / "first", ["a", "b", "c"], cache=cache)[1] == plain
    job, again = run(tmp_path / "again", ["a", "b", "c"], cache=cache)
    assert again == plain and job.ran == ["plan", "commit", "cleanup"]
    longer = run(tmp_path / "longer", ["a", "b", "c", "d"], cache=cache)[1]
    assert longer == run(tmp_path / "fresh", ["a", "b", "c", "d"])[1]


@pytest.mark.parametrize(
    "output",
    [
        {"format": "files", "compression": "gzip"},
        {"format": "files", "rowsPerFile": 1},
        {"rowsPerFile": 1, "maxFileSize": "1Mi"},
        {"rowsPerFile": 0},
    ],
)
def test_options_that_do_not_go_together_are_refused(output):
    with pytest.raises(JobError, match="rowsPerFile"):
        job_spec("", ["a"], {"path": "/out", **output})


def test_memory_follows_the_largest_record(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").write_text("".join(f"{n}\n" for n in range(300)))
    Path("pack.py").write_text(
        "import podreduce as mr\njob = mr.Job(lambda _, n: [(n, {'bin': bytes(1 << 20)})])"
    )
    Path("unpack.py").write_text(
        "import podreduce as mr\njob = mr.Job(lambda k, v: [(k.split('/')[-1], v['bin'])])"
    )
    assert peak_mebibytes("run pack.py -i in -o tar --output-format tar") < 150
    assert peak_mebibytes("run unpack.py -i tar -o files --output-format files") < 150
    assert [path.stat().st_size for path in Path("files").glob("[0-9]*")] == [1 << 20] * 300


def test_none_is_always_the_empty_cell(write, tmp_path):
    rows = [
        {"name": "Ada", "age": 36},
        {"name": "O'Brien;", "age": None},
        {"name": None, "age": None},
    ]
    job = write("csv", [(None, row) for row in rows])
    assert cat(job) == b'name,age\nAda,36\n"O\'Brien;",\n,\n'
    assert pl.read_csv(job.result().parts[0]).to_dicts() == rows
    again = run_inline("job = mr.Job()", [{"path": f"{tmp_path}/out"}], tmp_path / "again")
    assert len(again.lines()) == 3
