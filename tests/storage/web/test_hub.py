"""Inputs on Hugging Face, against a stand-in."""

import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.errors import JobError
from podreduce.storage import Router
from tests.support import web
from tests.support.files import batches, plan, values
from tests.support.inline import WORD_COUNT, InlineJob, job_spec, run_inline
from tests.support.loopback import Answer

DATASET = "hf://datasets/o/d"
FILES = {
    ".gitattributes": b"hidden",
    "README.md": b"About",
    "data/a b#%.jsonl": b"1\n",
    "data/lang=de/b.jsonl": b"2\n",
    "data/lang=en/c.jsonl": b"3\n",
    "data/lang=en/empty.jsonl": b"",
}


@pytest.fixture
def hub():
    with web.hub() as hub:
        hub.page_size = 2
        hub.commit(FILES)
        yield hub


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("", [1, 2, 3]),
        ("/data/", [1, 2, 3]),
        ("/data/*.jsonl", [1]),
        ("/**/[bc].jsonl", [2, 3]),
        ("/data/lang=e?/*", [3]),
        ("/data/lang={en,de}", [2, 3]),
        ("/data/a b#%.jsonl", [1]),
        ("@v1/*.jsonl", [4]),
        ("@refs/convert/parquet/x.jsonl", [5]),
        ("@~parquet", [5]),
    ],
)
def test_what_a_path_names(hub, path, found):
    hub.commit({"x.jsonl": b"4"}, "v1")
    hub.commit({"x.jsonl": b"5"}, "refs/convert/parquet")
    assert values(Router(), plan(Router(), DATASET + path)) == found


def test_the_key_is_the_path_as_it_was_given(hub):
    (batch,) = batches(Router(), plan(Router(), f"{DATASET}/data/lang=de"))
    assert next(iter(batch.keys)) == f"{DATASET}/data/lang=de/b.jsonl"


def test_a_job_reads_one_commit_and_names_it(hub, tmp_path):
    first = hub.commit({"a.txt": b"old", "b.txt": b"old"})
    inputs = [{"path": f"{DATASET}/{name}.txt"} for name in "ab"]
    job = InlineJob(job_spec(WORD_COUNT, inputs, tmp_path / "out"))
    hub.fault = lambda request: hub.count("tree") and hub.commit({"a.txt": b"new"}) and None
    assert job.run().lines() == ["old\t2"]
    assert job.result().notes == [f"Reads {DATASET} at commit {first}"]


def test_it_keeps_that_commit_when_mended_code_maps_again(hub, tmp_path):
    hub.commit({"a.txt": b"old"})
    job = run_inline(
        "job = mr.Job(map=lambda p, line: 1 / 0, reduce=sum)", [{"path": DATASET}], tmp_path / "o"
    )
    hub.commit({"a.txt": b"new"})
    assert job.resume(WORD_COUNT).lines() == ["old\t1"]


def test_a_listing_that_never_ends_is_refused(hub):
    endless = Answer(200, b"[]", {"Link": '<?again>; rel="next"'})
    hub.fault = lambda request: endless if "/tree/" in request.path else None
    with pytest.raises(JobError, match="never ends"):
        plan(Router(), DATASET)


def test_a_new_commit_costs_a_cached_job_only_its_new_files(hub, tmp_path):
    def run(files):
        hub.commit(files)
        output, cache = (
            {"path": f"{tmp_path}/out", "overwrite": True},
            {"path": f"{tmp_path}/cache"},
        )
        job = run_inline(WORD_COUNT, [{"path": DATASET}], output, cache=cache, splitSize=2)
        return job.lines(), job.result().counters.get("map.reused_tasks")

    assert run({"a.txt": b"a\n", "b.txt": b"b\n"}) == (["a\t1", "b\t1"], None)
    assert run({"a.txt": b"a\n", "b.txt": b"c\n"}) == (["a\t1", "c\t1"], 1)


def test_the_plan_opens_no_file(hub):
    hub.page_size = 1000
    hub.commit({f"data/{n // 1000}/{n}.jsonl.gz": b"x" for n in range(5000)})
    planned = plan(Router(), f"{DATASET}/data/*/*.gz")
    assert sum(len(shard.pieces) for shard in planned.shards) == 5000
    assert hub.count("resolve") == 0 and len(hub.requests) < 20


def test_parquet_is_resolved_once_and_fetched_once(hub):
    dice, names = random.Random(0), ["text", *"abcdefgh"]
    columns = {
        n: [dice.randbytes(20 if n[1:] == "" else 900).hex() for _ in range(4000)] for n in names
    }
    pq.write_table(pa.table(columns), file := io.BytesIO(), row_group_size=1000)
    hub.commit({"a.parquet": file.getvalue()})
    assert values(Router(), plan(Router(), DATASET)) == pa.table(columns).to_pylist()
    assert hub.count("resolve") == 1 and len(hub.cdn.requests) < 10
    assert hub.cdn.sent < 1.02 * file.tell()


def test_the_token_goes_to_the_hub_alone(hub, monkeypatch):
    hub.token = "hunter2"
    monkeypatch.setenv("HF_TOKEN", "hunter2\n")
    with web.site({"a.jsonl": b"0"}) as other:
        assert values(Router(), plan(Router(), f"{other.url}/a.jsonl")) == [0]
    assert values(Router(), plan(Router(), DATASET)) == [1, 2, 3]
    assert not any("hunter2" in str(each) for each in hub.cdn.requests + other.requests)


@pytest.mark.parametrize(
    ("path", "token", "words"),
    [
        (DATASET, "", "HF_TOKEN is set if it is private"),
        (DATASET, "hunter2", "status 401; check HF_TOKEN"),
        (DATASET, "hunter2\nx", "HF_TOKEN holds a line break"),
        (f"{DATASET}x", "right", "no dataset o/dx"),
        (f"{DATASET}@v9", "right", "with a revision v9"),
        (f"{DATASET}/absent/*", "right", "no input file matches"),
        (f"{DATASET}/data", "right", "accept its terms"),
    ],
)
def test_a_refusal_names_its_cause_and_never_the_token(hub, monkeypatch, path, token, words):
    gated = Answer(403, headers={"X-Error-Code": "GatedRepo"})
    hub.token, hub.fault = "right", lambda request: gated if "/resolve/" in request.path else None
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(JobError, match=words) as caught:
        values(Router(), plan(Router(), path))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("source", "output", "words"),
    [
        ("hf://o/d/a.txt", "out", "hf://datasets/OWNER/NAME"),
        ("hf://datasets/o/*/a.txt", "out", "hf://datasets/OWNER/NAME"),
        ("a.txt", f"{DATASET}/out", "can only be an input"),
    ],
)
def test_a_wrong_path_is_refused_in_the_spec(source, output, words):
    with pytest.raises(JobError, match=words):
        job_spec(WORD_COUNT, [{"path": source}], output)


@pytest.mark.parametrize("folder", ["default/partial-train", "en/partial/train"])
def test_a_partial_conversion_is_read_only_by_its_name(hub, tmp_path, folder):
    hub.commit({f"{folder}/0000.txt": b"a"}, "refs/convert/parquet")
    refused, named = (
        run_inline(WORD_COUNT, [{"path": f"{DATASET}@~parquet/{path}"}], tmp_path / "out")
        for path in ("**/*.txt", folder)
    )
    assert refused.status.reason == "BadInput" and "first 5 GB" in refused.status.message
    assert named.lines() == ["a\t1"] and "first 5 GB" in named.result().notes[-1]
