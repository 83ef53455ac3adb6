"""Working data goes missing or is damaged: its task runs again, and the result is right."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from podreduce.errors import OutputLost
from podreduce.scheduler.failures import MOST_REWINDS
from podreduce.storage import Router, etags
from podreduce.workdir.layout import Scratch
from podreduce.workdir.plan import Action
from podreduce.workdir.removal import abort_uploads
from podreduce.workdir.shards import read_shards
from tests.support.inline import WORD_COUNT, InlineJob, job_spec, names_in

RANDOM_KEYS = """
import random
job = mr.Job(map=lambda path, line: [(random.random(), line)], reducers=3)
job = job.then(map=lambda key, line: [(line, 1)], reduce=sum)
"""
LINES = [f"line{number}" for number in range(20)]
TEXTS = ["\n".join(LINES[:10]), "\n".join(LINES[10:])]


def remove(store, url):
    store.delete([url])


def flip(store, url):
    data = bytearray(store.get(url))
    data[len(data) // 2] ^= 0x10
    store.put(url, bytes(data))


def truncate(store, url):
    data = store.get(url)
    store.put(url, data[: len(data) // 2])  # past the footer, which these reducers do not need


@pytest.mark.repeat_except(root="folder")
@pytest.mark.repeat_except(before="reduce")
@pytest.mark.parametrize("harm", [remove, flip, truncate])
@pytest.mark.parametrize("before", ["seal", "reduce"])
def test_a_harmed_map_output_is_made_again(root, harm, before):
    job, store = InlineJob(job_spec(RANDOM_KEYS, TEXTS, f"{root}/out")), Router()
    job.run(until=before)
    harm(store, next(store.list(f"{job.scratch}/work/data")).url)
    assert job.run().lines() == sorted(f"{line}\t1" for line in LINES)
    assert job.ran.count("map-0") + job.ran.count("map-1") == 3
    assert job.result().counters["map.input_records"] == 20


@pytest.mark.parametrize("folder", ["data", "receipts", "manifests"])
def test_losing_all_of_a_later_steps_input(tmp_path, folder):
    apart = {"step2": {"nodeSelector": {"pool": "own"}}}
    job = InlineJob(job_spec(RANDOM_KEYS, TEXTS, tmp_path / "out", steps=apart))
    job.run(until="reduce")
    spared = set(Path(job.scratch, "work/manifests").iterdir())
    job.run(until="seal")
    assert job.run(until="map").task == "step2-map-0"
    for path in set(Path(job.scratch, "work", folder).rglob("*")) - spared:
        if path.is_file():
            path.unlink()
    assert job.run().lines() == sorted(f"{line}\t1" for line in LINES)


def test_an_expired_upload_is_made_again(root):
    job = InlineJob(job_spec(WORD_COUNT, ["a b a"], f"{root}/out", reducers=2))
    job.run(until="commit")
    abort_uploads(Router(), Scratch(job.scratch))
    assert sorted(job.run().lines()) == ["a\t2", "b\t1"]
    assert (job.ran.count("map-0"), job.ran.count("reduce-1")) == (1, 2)


@pytest.mark.store
@pytest.mark.parametrize("harm", [remove, flip])
def test_a_part_whose_etags_are_harmed_is_made_again(s3, harm, monkeypatch):
    monkeypatch.setattr(etags, "_MOST_INLINE", 0)
    job, store = InlineJob(job_spec(WORD_COUNT, ["a b a"], f"{s3}/out", reducers=1)), Router()
    job.run(until="commit")
    harm(store, next(store.list(f"{job.scratch}/work/etags")).url)
    assert job.run().lines() == ["a\t2", "b\t1"]
    assert job.ran.count("reduce-0") == 2 and names_in(job.scratch) == []


def test_shards_that_end_early_are_not_taken_for_all(tmp_path):
    job = InlineJob(job_spec(WORD_COUNT, ["a", "b"], tmp_path / "out"))
    job.run(until="seal")
    (shards,) = Path(job.scratch).rglob("shards-*")
    shards.write_bytes(b"".join(shards.read_bytes().splitlines(keepends=True)[:-1]))
    workdir = SimpleNamespace(store=Router(), scratch=Scratch(job.scratch))
    with pytest.raises(OutputLost, match="missing or damaged"):
        read_shards(workdir, shards.parent.name, Action(0, 0))


def test_output_that_keeps_being_lost_fails_the_job(tmp_path):
    job = InlineJob(job_spec(WORD_COUNT, ["a"], tmp_path / "out"))
    execute = job.execute

    def forgetful(assignment, uid):
        report = execute(assignment, uid)
        Router().delete([entry.url for entry in Router().list(f"{job.scratch}/work/data")])
        return report

    job.execute = forgetful
    assert job.run().status.reason == "OutputLost"
    assert job.ran.count("map-0") == MOST_REWINDS + 1
    assert names_in(tmp_path / "out") == []


@pytest.mark.parametrize("before", ["seal", "reduce", "commit", "cleanup"])
def test_a_late_twin_of_every_attempt_changes_nothing(tmp_path, before):
    job = InlineJob(job_spec(RANDOM_KEYS, TEXTS, tmp_path / "out"))
    execute, assignments = job.execute, []

    def noting(assignment, uid):
        assignments.append(assignment)
        return execute(assignment, uid)

    job.execute = noting
    job.run(until=before)
    for number, assignment in enumerate(assignments):
        execute(assignment, f"twin{number}")
    assert job.run().lines() == sorted(f"{line}\t1" for line in LINES)
    assert job.result().counters["map.input_records"] == 20
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["_SUCCESS", "part-00000"]


def test_an_input_that_changes_mid_job_is_an_error(root):
    Router().put(f"{root}/in", b"a\n")
    job = InlineJob(job_spec(WORD_COUNT, [{"path": f"{root}/in"}], f"{root}/out"))
    job.run(until="map")
    Router().put(f"{root}/in", b"another\n")
    assert job.run().status.reason == "InputChanged"


def test_many_losses_at_once_cost_one_round(tmp_path):
    job = InlineJob(job_spec(WORD_COUNT, ["a"] * (MOST_REWINDS + 2), tmp_path / "out"))
    job.run(until="seal")
    Router().delete([entry.url for entry in Router().list(f"{job.scratch}/work/data")])
    assert job.run().lines() == [f"a\t{MOST_REWINDS + 2}"]
    assert job.ran.count("seal") == 2


def test_a_damaged_sample_costs_only_balance_and_sampling_counts_nothing(tmp_path):
    source = """
    def number(path, line):
        mr.count("numbers")
        yield int(line), None
    job = mr.Job().then(map=number, total_order=True)
    """
    job = InlineJob(job_spec(source, ["3\n1", "2\n4"], tmp_path / "out", reducers=2))
    job.run(until="seal")
    truncate(Router(), str(next(Path(job.scratch).rglob("*.sample-2"))))
    assert job.run().parts() == [b"1\n2\n", b"3\n4\n"]
    assert job.result().counters["numbers"] == job.result().counters["map.input_records"] == 4
