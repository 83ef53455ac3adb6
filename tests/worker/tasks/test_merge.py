"""The merge stage."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podreduce.planner import split_assigner
from podreduce.planner.merging import OVERRIDE_VARIABLE, Shuffle, choose_merge
from podreduce.storage import Router
from podreduce.workdir import partitions
from podreduce.workdir.stages import MergeShape
from tests.support.dying import Death
from tests.support.inline import InlineJob, job_spec, names_in

LISTS = """
def words(path, line):
    return [(word, line) for word in line.split()]
job = mr.Job(map=words, reduce=lambda word, lines: [(word, list(lines))])
"""
TEXTS = [f"all w{number % 3} only{number}" for number in range(5)]


def lists(folder, source=LISTS, texts=TEXTS, **fields):
    return InlineJob(job_spec(source, texts, folder, reducers=5, **fields))


@pytest.fixture(params=["sizes in receipts", "sizes in footers"])
def merging(request, monkeypatch):
    def force(shape):
        monkeypatch.setattr(split_assigner, "choose_merge", lambda shuffle, slots: shape)
        if "footers" in request.param:
            monkeypatch.setattr(partitions, "MOST_SIZES_IN_RECEIPTS", 0)

    return force


@pytest.mark.repeat_except(merging="sizes in receipts")
@pytest.mark.repeat_except(shape=MergeShape(2, 3))
@pytest.mark.parametrize("shape", [None, MergeShape(1, 1), MergeShape(2, 3), MergeShape(5, 5)])
def test_no_byte_of_the_output_changes(tmp_path, merging, shape):
    source = LISTS + "job = job.then(lambda word, lines: [(len(lines), word)], sort_values_by=len)"
    expected = lists(tmp_path / "plain", source).run()
    assert expected.status.merges == ""
    merging(shape)
    job = lists(tmp_path / "merged", source).run()
    assert job.parts() == expected.parts()
    tasks = 2 * shape.groups * shape.bands if shape else 0
    assert job.status.merges == (f"{tasks}/{tasks}" if shape else "")


def test_a_merge_loads_no_code(tmp_path, merging):
    merging(MergeShape(2, 2))
    job = lists(tmp_path / "out", f"open({str(tmp_path / 'loads')!r}, 'a').write('.')\n{LISTS}")
    job.run().result()
    assert len((tmp_path / "loads").read_text()) == 1 + 5 + 5


@pytest.mark.repeat_except(root="folder", merging="sizes in receipts", how="removed")
@pytest.mark.repeat_except(root="folder", merging="sizes in footers", how="zeroed")
@pytest.mark.repeat_except(root="s3", merging="sizes in footers", again="merge", how="removed")
@pytest.mark.parametrize("how", ["removed", "zeroed"])
@pytest.mark.parametrize(
    ("shape", "until", "again"),
    [
        (MergeShape(2, 2), "merge", "map"),
        (MergeShape(2, 2), "reduce", "merge"),
        (None, "reduce", "map"),
    ],
)
def test_lost_output_is_made_again(root, merging, shape, until, again, how):
    expected = lists(f"{root}/plain").run().parts()
    merging(shape)
    job, store = lists(f"{root}/out"), Router()
    job.run(until)
    result = "/merged-" if again == "merge" else "/shuffle-"
    outputs = [entry for entry in store.list(f"{job.scratch}/work/data") if result in entry.url]
    lost = max(outputs, key=lambda entry: entry.size)
    store.delete([lost.url]) if how == "removed" else store.put(lost.url, bytes(lost.size))
    job.ran.clear()
    assert job.run().parts() == expected
    # The maps' output is deleted once it is merged, so a lost merge needs all of them again.
    assert sum(task.startswith("map") for task in job.ran) == (5 if again == "merge" else 1)


@pytest.mark.repeat_except(root="folder", merging="sizes in receipts", after=False)
@pytest.mark.repeat_except(root="folder", merging="sizes in footers", after=True)
@pytest.mark.parametrize("after", [False, True])
def test_a_merge_or_its_seal_may_die_at_any_store_call(root, merging, after):
    expected = lists(f"{root}/plain", texts=TEXTS[:2]).run().parts()
    merging(MergeShape(1, 2))
    job, deaths = lists(f"{root}/out", texts=TEXTS[:2]), Counter()
    survive = job.execute

    def execute(assignment, uid):
        if assignment.kind not in ("merge", "seal"):
            return survive(assignment, uid)
        deaths[assignment.kind] += 1
        return Death(assignment.attempt + 1, after).run(job.spec, assignment, uid)

    job.execute = execute
    assert job.run().parts() == expected and deaths["merge"] > 10
    assert names_in(job.scratch) == []


def test_it_merges_what_the_cache_has(tmp_path, merging):
    merging(MergeShape(2, 2))
    (tmp_path / "in").mkdir()
    for name in "bca":
        (tmp_path / "in" / name).write_text(f"all {name}")
        given, cache = (
            [{"path": f"{tmp_path}/in", "format": "whole"}],
            {"path": f"{tmp_path}/cache"},
        )
        merging(MergeShape(1, 2))
        job = lists(tmp_path / name, texts=given, cache=cache, splitSize=1).run()
    assert 'all\t["all a","all b","all c"]' in job.lines() and "map-0" not in job.ran


def test_many_outputs_are_spread_over_prefixes(tmp_path):
    job = lists(tmp_path / "out", texts=["x\n" * 70], splitSize=2)
    job.run(until="seal")
    assert len({name.split("/")[2] for name in names_in(f"{job.scratch}/work/data")}) > 8
    assert len(job.run().lines()) == 1


def dense(maps, reducers, size, is_remote=True):
    return Shuffle(maps, reducers, size, maps * reducers, maps * reducers <= 1 << 20, is_remote)


@pytest.mark.parametrize(
    ("shuffle", "slots", "pays"),
    [
        (dense(20, 8, 1 << 20), 8, False),
        (dense(256, 256, 8 << 20), 2, True),
        (dense(256, 256, 8 << 20, is_remote=False), 2, False),
        (dense(256, 256, 8 << 20)._replace(pieces=300), 2, False),
        (dense(256, 256, 64 << 30), 8, False),  # each read is large already
        (dense(3800, 3700, 10**12), 1700, True),
    ],
)
def test_it_is_chosen_where_it_pays(shuffle, slots, pays):
    shape = choose_merge(shuffle, slots)
    assert (shape is not None) == pays
    assert not pays or shuffle.reads(shape) < shuffle.pieces / 10


@given(st.integers(1, 200_000), st.integers(1, 5000), st.integers(0, 10**15), st.integers(1, 5000))
def test_every_shape_covers_each_partition_once(maps, reducers, size, slots):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(OVERRIDE_VARIABLE, "always")
        shape = choose_merge(dense(maps, reducers, size), slots)
    assert shape.groups <= maps and shape.groups * shape.bands <= 200_000
    bands = [band for band in range(shape.bands) for _ in shape.partitions(band, reducers)]
    assert bands == [shape.band_of(partition, reducers) for partition in range(reducers)]
    assert set(bands) == set(range(shape.bands))


def test_the_footers_of_a_large_merge_stage_count_as_reads():
    shuffle = dense(200_000, 5000, 10**13)
    assert shuffle.reads(MergeShape(200, 50)) == 2 * 200_000 * 50 + 5000 * 200
    assert shuffle.reads(MergeShape(4000, 50)) == 2 * 200_000 * 50 + 2 * 5000 * 4000
