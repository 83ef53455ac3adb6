"""Lists of paths on the web, as Common Crawl publishes them."""

import gzip

import pytest

from podreduce.errors import JobError
from podreduce.io.inputs import lookups
from podreduce.storage import Router
from tests.support.files import BUCKET, MemoryStore, plan, values
from tests.support.inline import WORD_COUNT, run_inline
from tests.support.web import site

LIST = "crawl-data/CC-1/wet.paths.gz"
SORT = "job = mr.Job(map=lambda path, line: [(line, 1)], reduce=sum, total_order=True)"


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("crawl-data/CC-1/segments/a.gz", "crawl-data/CC-1/segments/a.gz"),
        ("cc-index/collections/a.gz", "cc-index/collections/a.gz"),
        ("segments/a.gz", "crawl-data/CC-1/segments/a.gz"),
    ],
)
def test_paths_start_where_their_files_are(line, path):
    files = {LIST: gzip.compress(f"\n{line}\n".encode()), path: gzip.compress(b"a")}
    with site(files) as served:
        for store, root in ((Router(), f"{served.url}/"), (MemoryStore(files), BUCKET)):
            assert values(store, plan(store, root + LIST, is_list=True)) == ["a"]


def test_a_list_on_the_web_names_no_local_file(tmp_path):
    (own := tmp_path / "own.txt").write_text("private")
    with site({"list": str(own).encode(), str(own)[1:]: b"public"}) as served:
        assert values(Router(), plan(Router(), f"{served.url}/list", is_list=True)) == ["public"]


def test_a_downloaded_list_says_what_its_lines_lack(tmp_path):
    (path := tmp_path / "wet.paths").write_text("crawl-data/CC-1/a.gz")
    with pytest.raises(JobError, match="begin each line with https://data"):
        plan(Router(), str(path), is_list=True)


def test_100_000_files_are_planned_from_a_few():
    names = [f"crawl-data/CC-1/{number}.wet.gz" for number in range(100_000)]
    files = dict.fromkeys(names, gzip.compress(b"a")) | {LIST: "\n".join(names).encode()}
    with site(files) as served:
        planned = plan(Router(), f"{served.url}/{LIST}", 10_000, is_list=True)
        assert len(served.requests) < 50
    assert [piece.shown for shard in planned.shards for piece in shard.pieces] == names


@pytest.fixture
def uneven(monkeypatch):
    """A list whose sample misses its large, its empty and its last file."""
    monkeypatch.setattr(lookups, "MOST_PROBED", 4)
    monkeypatch.setattr(lookups, "_SAMPLED", 2)
    texts = [b"b\n", b"a\n" * 50_000, b"", b"c\n", b"d\n", b"e\n"]
    files = {f"{number}.txt": text for number, text in enumerate(texts)}
    with site(files | {"list": "\n".join(files).encode()}) as served:
        served.inputs = [{"pathsFrom": f"{served.url}/list"}]
        yield served


@pytest.mark.parametrize("source", [WORD_COUNT, SORT])
def test_a_guessed_size_changes_no_result(uneven, tmp_path, source):
    job = run_inline(source, uneven.inputs, tmp_path / "out", splitSize=3, reducers=2)
    assert sorted(job.lines()) == ["a\t50000", "b\t1", "c\t1", "d\t1", "e\t1"]
    assert job.result().counters["map.input_bytes"] == 100_008


def test_its_task_finds_that_a_file_is_missing(uneven, tmp_path):
    del uneven.files["5.txt"]
    status = run_inline(WORD_COUNT, uneven.inputs, tmp_path / "out").status
    assert status.reason == "InputMissing" and "5.txt" in status.message


def test_a_cached_job_knows_every_files_version(uneven, tmp_path):
    def run(name):
        cache = {"path": f"{tmp_path}/cache"}
        return run_inline(WORD_COUNT, uneven.inputs, tmp_path / name, cache=cache, splitSize="1Mi")

    run("first")
    assert run("again").result().counters["map.reused_tasks"] == 1
    uneven.files["5.txt"] = b"f\n"
    assert run("changed").lines()[-1] == "f\t1"
