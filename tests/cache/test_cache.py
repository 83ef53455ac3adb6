"""The cache: what is planned, restored and removed."""

import errno
import shutil
import time
from itertools import count
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.errors import JobError
from podreduce.io.inputs import sizing
from podreduce.storage import Router
from tests.support.dying import Death
from tests.support.inline import WORD_COUNT, InlineJob, job_spec, names_in, run_attempt

pytestmark = pytest.mark.usefixtures("clock")

ROWS = "job = mr.Job(map=lambda path, row: [(None, row)])"
LOGGED = WORD_COUNT.replace('mr.count("lines")', 'mr.count("lines"); mr.emit("log", line, None)')


def put(root, **files):
    for name, text in files.items():
        Router().put(f"{root}/in/{name}", text.encode())


def cached(root, source=WORD_COUNT, out="out", output=(), given=(), cache=(), **fields):
    """Each file is a shard."""
    return InlineJob(
        job_spec(
            source,
            [{"path": f"{root}/in", "format": "whole", **dict(given)}],
            {"path": f"{root}/{out}", "overwrite": True, **dict(output)},
            cache={"path": f"{root}/cache", **dict(cache)},
            **{"splitSize": 1} | fields,
        )
    )


def maps_of(job):
    job.run().result()
    return sum(task.startswith("map-") for task in job.ran)


def days_later(days):
    return mock.patch("time.time", lambda now=time.time: now() + days * 86_400)


def test_only_a_new_file_is_mapped_and_the_summary_says_so(root):
    put(root, a="x y", c="x")
    assert maps_of(cached(root)) == 2
    put(root, b="x z")
    job = cached(root)
    assert maps_of(job) == 1
    assert job.lines() == ["x\t3", "y\t1", "z\t1"]
    account = "Reused 2 of 3 map tasks from the cache; 1 to map: their input is new or has changed"
    assert job.result().notes[0] == account and job.result().notes[1] == job.status.reuse
    counters = job.result().counters
    assert (counters["map.reused_tasks"], counters["map.reused_bytes"], counters["lines"]) == (
        2,
        4,
        3,
    )
    assert maps_of(cached(root)) == 0


def test_refresh_replaces_what_is_there(tmp_path):
    put(tmp_path, a="x")
    source = "import os\njob = mr.Job(map=lambda *_: [(os.urandom(9).hex(), 1)], reduce=sum)"
    first = cached(tmp_path, source).run().lines()
    with days_later(-1):  # a node's clock may be behind
        second = cached(tmp_path, source, cache={"refresh": True}).run().lines()
    assert first != second == cached(tmp_path, source).run().lines()


def test_a_failed_job_saves_the_next_one_its_maps(tmp_path):
    put(tmp_path, a="x", b="y")
    broken = WORD_COUNT.replace("reduce=sum", "reduce=lambda key, values: 1 / 0")
    assert cached(tmp_path, broken).run().status.phase == "Failed"
    assert maps_of(cached(tmp_path, broken.replace("1 / 0", "[(key, 0)]"))) == 0


def test_the_default_reducers_stay_until_they_are_a_poor_fit(tmp_path, monkeypatch):
    put(tmp_path, a="x")
    cached(tmp_path).run()
    monkeypatch.setattr(sizing, "default_reducers", lambda size, maps: 8)
    assert maps_of(job := cached(tmp_path)) == 0 and len(job.parts()) == 1
    monkeypatch.setattr(sizing, "default_reducers", lambda size, maps: 9)
    assert maps_of(job := cached(tmp_path)) == 1 and len(job.parts()) == 9
    assert "the number of reducers changed" in job.result().notes[0]


@pytest.mark.parametrize(
    "job", ["mr.Job(words, total_order=True)", "mr.Job(words).then(total_order=True)"]
)
def test_a_total_order_has_the_parts_that_it_would_have_had(tmp_path, job):
    source = f"{WORD_COUNT}\njob = {job}"
    for more in ({"a": "a b c d"}, {}, {"b": "e f g h i j"}):
        put(tmp_path, **more)
        plain = cached(tmp_path, source, "plain", reducers=2)
        plain.spec.cache = None
        assert cached(tmp_path, source, reducers=2).run().parts() == plain.run().parts()
    assert maps_of(cached(tmp_path, source, reducers=2)) == 0


def test_a_limit_still_counts_from_the_inputs_start(tmp_path):
    put(tmp_path, a="x")
    cached(tmp_path, given={"limit": 2}).run()
    put(tmp_path, b="y", c="z")
    assert cached(tmp_path, given={"limit": 2}).run().lines() == ["x\t1", "y\t1"]


def test_cached_parquet_gets_the_schema_of_the_job_that_reuses_it(root):
    def table():
        output = {"format": "parquet", "partitionBy": ["day"], "maxFileSize": "1Mi"}
        job = cached(root, ROWS, output=output, given={"format": "jsonl"}, splitSize=30)
        return maps_of(job), [
            pq.read_table(pa.BufferReader(part)).to_pylist() for part in job.parts()
        ]

    put(root, b='{"day": 1, "n": 1}'.ljust(30))
    assert table() == (1, [[{"n": 1}]])
    put(root, a='{"day": 1, "n": 0.5, "m": 2}'.ljust(30))
    assert repr(table()) == repr((1, [[{"n": 0.5, "m": 2}], [{"n": 1.0, "m": None}]]))
    Router().delete([f"{root}/in/a"])
    assert repr(table()) == repr((0, [[{"n": 1}]]))


def test_many_damaged_results_do_not_fail_the_job(tmp_path):
    put(tmp_path, **{f"f{number}": "x" for number in range(15)})
    cached(tmp_path).run()
    for path in tmp_path.glob("cache/v2/results/*/*.0"):
        path.write_bytes(bytes(path.stat().st_size))
    assert cached(tmp_path).run().lines() == ["x\t15"]
    assert maps_of(cached(tmp_path)) == 0


@pytest.mark.parametrize("until", ["map", "seal", "reduce", "commit"])
def test_the_folder_may_be_deleted_at_any_time(tmp_path, until):
    put(tmp_path, a="x")
    named = {"log": {"path": f"{tmp_path}/log"}}
    cached(tmp_path, LOGGED, namedOutputs=named).run()
    put(tmp_path, b="x")
    job = cached(tmp_path, LOGGED, namedOutputs=named)
    job.run(until)
    shutil.rmtree(tmp_path / "cache")
    assert job.run().lines() == ["x\t2"]
    assert [path.read_text() for path in sorted(tmp_path.glob("log/part-*"))] == ["x\n", "x\n"]


def test_two_jobs_share_a_cache_at_once(root):
    put(root, a="x", b="x y")
    jobs = [cached(root, out=f"out{n}", cache={"refresh": n == 2}) for n in range(3)]
    for until in ("map", "seal", "reduce"):
        for job in jobs:
            job.run(until)
    assert [job.run().lines() for job in jobs] == [["x\t2", "y\t1"]] * 3


def test_planning_lists_only_its_own_functions(tmp_path):
    put(tmp_path, a="x")
    cached(tmp_path, ROWS).run()
    (others,) = tmp_path.glob("cache/v2/results/*")
    job, listed, router = cached(tmp_path), [], Router()
    plain_list = router.list
    router.list = lambda folder: listed.append(folder) or plain_list(folder)
    run_attempt(job.spec, job.run(until="plan"), router=lambda **_: router)
    assert listed and not any(str(others).startswith(folder) for folder in listed)


def test_only_what_nothing_has_used_expires(root):
    put(root, a="x", b="y")
    cached(root, ROWS).run()
    strangers = ["notes.txt", "v2/results/mine.json", "v3/results/later"]
    for name in strangers:
        Router().put(f"{root}/cache/{name}", b"")
    Router().delete([f"{root}/in/b"])
    for days, results in ((10, 2), (20, 1), (30, 1)):
        with days_later(days):
            assert maps_of(cached(root, ROWS)) == 0
        assert sum(name.endswith(".0") for name in names_in(f"{root}/cache")) == results
    assert set(strangers) < set(names_in(f"{root}/cache"))
    assert len(names_in(f"{root}/cache/v2/claims")) == 2


def test_one_jobs_short_keep_days_expire_no_others_entries(tmp_path):
    put(tmp_path, a="x")
    cached(tmp_path).run()
    with days_later(5):
        cached(tmp_path, ROWS, cache={"keepDays": 1}).run()
        assert maps_of(cached(tmp_path)) == 0


@pytest.mark.parametrize("failing", ["put", "begin_upload", "list"])
def test_a_cache_that_is_full_or_unreadable_fails_no_job(tmp_path, failing):
    def connect(**settings):
        router = Router(**settings)
        call = getattr(router, failing)

        def refusing(url, *rest):
            if url.startswith(f"{tmp_path}/cache"):
                raise OSError(errno.ENOSPC, "No space left on device")
            return call(url, *rest)

        setattr(router, failing, refusing)
        return router

    put(tmp_path, a="x")
    large = "job = mr.Job(map=lambda *_: [(1, os.urandom(9 << 20))]).then(reduce=mr.agg.max(len))"
    job = cached(tmp_path, f"import os\n{large}")
    job.execute = lambda told, uid: run_attempt(job.spec, told, uid, connect)
    assert job.run().lines() == [f"1\t{9 << 20}"] and not job.status.retries
    assert bool(job.result().warnings) == (failing != "list")


PIPELINE = """
def slow(path, text):
    return [(word, len(word)) for word in text.split()]
def keep(word, length):
    return [(word, length)] * (length > CUT)
CUT = {}
kept = mr.Job(map=slow, name="slow").then(keep, name="keep")
joined = kept.join(kept.then(reduce=max, name="most"), name="join")
job = joined.then(reduce=mr.agg.count(), name="n")
"""


def steps_run(job):
    job.run().result()
    return list(dict.fromkeys(task.partition("-")[0] for task in job.ran if task[-1].isdigit()))


def test_an_edit_runs_its_step_and_those_whose_input_then_differs(tmp_path):
    put(tmp_path, a="x yyy", b="zzzz")
    every = ["slow", "keep", "most", "join", "n"]
    assert steps_run(cached(tmp_path, PIPELINE.format(1))) == every
    assert steps_run(job := cached(tmp_path, PIPELINE.format(2))) == ["keep"]
    assert job.result().notes[:3] == [
        "Reused 2 of 2 slow.map tasks from the cache",
        "Reused 0 of 3 keep.map tasks from the cache; 3 to map: CUT changed",
        "Reused 2 of 2 most.map tasks from the cache",
    ]
    assert steps_run(cached(tmp_path, PIPELINE.format(3))) == every[1:]
    put(tmp_path, a="x yyy")
    assert cached(tmp_path, PIPELINE.format(1)).run().ran == ["plan", "commit", "cleanup"]


def test_a_new_file_is_the_only_one_that_later_maps_work_on(tmp_path):
    source = f"{ROWS}.then(lambda *pair: [pair]).then(lambda *pair: [pair], reduce=max)"
    put(tmp_path, b="x", c="y", d="z")
    cached(tmp_path, source).run()
    put(tmp_path, a="w")
    assert [task for task in cached(tmp_path, source).run().ran if "map" in task] == [
        "map-3",
        "step2-map-3",
        "step3-map-3",
    ]


def test_a_result_with_a_skipped_record_is_not_kept(tmp_path):
    put(tmp_path, a="1", b="x")
    source = "job = mr.Job(map=lambda _, text: [(int(text), 1)])"
    assert [maps_of(cached(tmp_path, source, skipBadRecords=1)) for _ in "12"] == [2, 1]


@pytest.mark.repeat
@pytest.mark.parametrize("after", [False, True])
def test_any_task_may_die_at_any_store_call(root, after):
    """Whatever the dead attempts leave in the cache, the next job is right too."""
    put(root, a="x y")
    with days_later(-20):
        cached(root).run()
    named = {"log": {"path": f"{root}/log"}}
    for more, lines in (({}, ["x\t1", "y\t1"]), ({"b": "x"}, ["x\t2", "y\t1"])):
        put(root, **more)
        job, calls = cached(root, LOGGED, namedOutputs=named), {}

        def execute(assignment, uid, job=job, calls=calls):
            call = next(calls.setdefault(assignment.task, count(1)))
            return Death(call, after).run(job.spec, assignment, uid)

        job.execute = execute
        assert job.run().lines() == lines and job.result().counters["lines"] == len(more) + 1
        assert job.ran.count("cleanup") > 5 and len(names_in(f"{root}/log")) == len(more) + 2
    assert maps_of(last := cached(root, LOGGED, namedOutputs=named)) == 0 and last.lines() == lines


def test_the_cache_must_be_apart(tmp_path):
    with pytest.raises(JobError, match="apart from the output"):
        cached(tmp_path, out="cache/out")
    put(tmp_path, a="x")
    job = cached(tmp_path, cache={"path": f"{tmp_path}/in/cache"}).run()
    assert "takes in the cache" in job.status.message
