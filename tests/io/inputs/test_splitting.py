import gzip
import threading
import zipfile
from io import BytesIO

import msgspec
import pytest

from podreduce.errors import JobError, LimitExceeded
from podreduce.io.formats.records import Source
from podreduce.io.inputs.shards import InputPlan, Shard
from podreduce.io.inputs.splitting import plan_inputs
from podreduce.storage import Router
from tests.support.files import (
    BUCKET,
    MemoryStore,
    batches,
    plan,
    read,
    read_at_every_split,
    values,
)


@pytest.mark.parametrize("sizes", [[4000], [1000] * 4, [500] * 8, [1700, 300, 2000], [10] * 400])
def test_a_total_of_n_targets_gives_n_even_shards(sizes):
    store = MemoryStore({f"{index:03}": b"x\n" * (size // 2) for index, size in enumerate(sizes)})
    planned = plan(store, split=1000)
    assert [shard.size for shard in planned.shards] == [1000] * 4
    assert store.reads == []


def test_many_small_files_make_few_shards_and_no_requests():
    store = MemoryStore({f"{index:05}.csv": b"a\n%05d\n" % index for index in range(20_000)})
    assert len(plan(store, split=50_000).shards) == 4
    assert store.reads == []
    assert store.lookups <= 2


def test_inputs_keep_their_order_and_their_own_shards():
    store = MemoryStore({"z/1.jsonl": b"1\n", "z/2.jsonl": b"2\n", "a.txt": b"3\n"})
    sources = [Source(path=BUCKET + "z"), Source(path=BUCKET + "a.txt")]
    planned = plan_inputs(store, sources, lambda total: total, 10)
    assert [shard.input for shard in planned.shards] == [0, 1]
    stored = msgspec.json.decode(msgspec.json.encode(planned), type=InputPlan)
    assert values(store, stored) == [1, 2, "3"]


def test_compressed_files_count_for_more_and_stay_whole():
    data = gzip.compress(b"x\n")
    planned = plan(MemoryStore({"a.gz": data, "b.gz": data}), split=2 * len(data))
    assert planned.size > 4 * len(data)
    assert [shard.size for shard in planned.shards] == [len(data)] * 2


def test_only_empty_files_give_one_empty_shard():
    store = MemoryStore({"a.csv": b"", "b.parquet": b""})
    planned = plan(store)
    assert planned.shards == [Shard(0, ())]
    assert values(store, planned) == []


@pytest.mark.parametrize("files", [{"a.csv": b"a\n" * 50}, dict.fromkeys("abcd", b"")])
def test_too_many_shards_are_refused_before_any_reading(files):
    store = MemoryStore(
        {name if data else f"{name}.gz": data or b"x" for name, data in files.items()}
    )
    with pytest.raises(LimitExceeded, match="limit of 3 map tasks; raise `splitSize`"):
        plan_inputs(store, [Source(path=BUCKET)], lambda total: 1, 3)
    assert store.reads == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "a.csv is csv, b.txt is lines.*set `format`"),
        ({"format": "records"}, "needs `recordSize`"),
        ({"format": "records", "record_size": 3}, "a.csv ends with 1 bytes .*`recordSize`"),
        ({"format": "lines", "delimiter": ";"}, "`delimiter` does not apply"),
        ({"format": "whole", "skip_rows": 1}, "`skipRows` does not apply"),
    ],
)
def test_what_planning_refuses(options, message):
    with pytest.raises(JobError, match=message):
        plan(MemoryStore({"a.csv": b"a\n1\n", "b.txt": b"x"}), alias="", **options)


@pytest.mark.parametrize(("name", "advice"), [("a.XLSX", "export"), ("a.zip", "unpack")])
def test_a_spreadsheet_or_an_archive_is_not_taken_for_lines(name, advice):
    with pytest.raises(JobError, match=f"{name} is .*{advice}"):
        plan(MemoryStore({name: b"x"}))


@pytest.mark.parametrize("name", ["a", "a.parquet", "a.gz"])
@pytest.mark.parametrize(
    "change", [lambda path: path.write_bytes(b"newer\n"), lambda p: p.unlink()]
)
def test_an_input_that_changes_after_planning(tmp_path, name, change):
    (tmp_path / name).write_bytes(b"old\n" * 9)
    planned = plan(Router(), tmp_path)
    change(tmp_path / name)
    with pytest.raises(JobError, match="after the job began") as caught:
        values(Router(), planned)
    assert caught.value.reason == "InputChanged"


def test_small_remote_files_are_fetched_together_and_read_in_order():
    together = threading.Barrier(4, timeout=60)

    class Waiting(MemoryStore):
        def stream(self, url, *request):
            if int(url[-2:]) < together.parties:
                together.wait()
            return super().stream(url, *request)

    store = Waiting({f"{index:02}": b"%d" % index for index in range(40)})
    assert values(store, plan(store)) == [str(index) for index in range(40)]
    assert len(store.reads) == 40


def test_records_of_one_size():
    options = {"format": "records", "record_size": 3}
    assert read_at_every_split("a", b"ab\n\xff\0cdef", **options) == [b"ab\n", b"\xff\0c", b"def"]
    with pytest.raises(JobError, match="not a whole record"):
        read("a.gz", gzip.compress(b"abcd"), **options)


@pytest.mark.parametrize(("name", "pack"), [("a.zip", bytes), ("a.zip.gz", gzip.compress)])
def test_a_users_reader_gets_a_file_that_can_seek(name, pack):
    content = bytes(range(256)) * 5000
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        archive.writestr("inner", content)
    store = MemoryStore({name: pack(buffer.getvalue())})
    read_back = [
        zipfile.ZipFile(batch.values[0]).read("inner")
        for batch in batches(store, plan(store, split=1000, format="file"))
    ]
    assert read_back == [content]
