"""Every kind of task dies at each of its store calls in turn, and the output is still exact."""

import random
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from podreduce import read_pairs
from podreduce.io.summary import read_summary
from podreduce.storage import Router
from tests.support import graphs
from tests.support.dying import Death
from tests.support.inline import WORD_COUNT, InlineJob, job_spec, names_in, run_inline

pytestmark = [pytest.mark.usefixtures("clock"), pytest.mark.parametrize("after", [False, True])]

TWO_STEPS = WORD_COUNT + "job = job.then(map=lambda word, n: [(n, word)], total_order=True)"
OLD, NEW = ["old words go here now", "more old ones"], ["b a b", "c b a"]


@pytest.mark.repeat_except(root="folder")
@pytest.mark.repeat_except(root="s3", after=True)
def test_plan_map_seal_and_reduce(root, after):
    job = InlineJob(job_spec(TWO_STEPS, NEW, f"{root}/out", reducers=2))
    survive, deaths = job.execute, Counter()

    def execute(assignment, uid):
        if assignment.kind in ("commit", "cleanup"):
            return survive(assignment, uid)
        assert names_in(f"{root}/out") == []
        death = Death(assignment.attempt + 1, after)
        report = death.run(job.spec, assignment, uid)
        deaths[assignment.kind] += death.struck
        return report

    job.execute = execute
    assert job.run().lines() == ["1\tc", "2\ta", "3\tb"]
    assert job.result().counters["lines"] == job.result().counters["map.input_records"] == 2
    assert all(deaths[kind] > 5 for kind in ("plan", "map", "seal", "reduce"))
    assert names_in(root) == ["out/_SUCCESS", "out/part-00000", "out/part-00001"]


@pytest.mark.repeat_except(after=True)
@pytest.mark.parametrize("seed", [11])
def test_every_task_of_a_random_graph(tmp_path, after, seed):
    steps = graphs.draw_graph(dice := random.Random(seed), most_steps=4)
    texts = graphs.draw_inputs(dice, steps)
    right = graphs.Oracle(steps, texts).outputs
    job = InlineJob(
        job_spec(
            graphs.source_of(steps),
            [{"name": name, "text": text} for name, text in texts.items()],
            {"path": f"{tmp_path}/out-", "format": "pairs"},
            namedOutputs={name: {"path": f"{tmp_path}/out-{name}"} for name in right if name},
        )
    )
    job.execute = lambda told, uid: Death(told.attempt + 1, after).run(job.spec, told, uid)
    assert job.run().status.retries > 100
    assert {name: list(read_pairs(f"{tmp_path}/out-{name}")) for name in right} == right


@pytest.mark.repeat_except(root="folder", then="retried", after=False)
@pytest.mark.repeat_except(root="folder", then="deleted", after=True)
@pytest.mark.repeat_except(root="s3", then="retried", after=True)
@pytest.mark.parametrize("then", ["retried", "deleted"])
def test_commit_over_an_earlier_output(root, after, then):
    store, folder = Router(), f"{root}/out"
    new = run_inline(WORD_COUNT, NEW, f"{root}/expected", reducers=2).parts()
    run_inline(WORD_COUNT, OLD, folder, reducers=3)
    old_files = {entry.url: store.get(entry.url) for entry in store.list(folder)}
    old = parts_in(store, folder)
    seen = set()
    for call in count(1):
        store.delete([entry.url for entry in store.list(folder)])
        for url, content in old_files.items():
            store.put(url, content)
        job = InlineJob(job_spec(WORD_COUNT, NEW, {"path": folder, "overwrite": True}, reducers=2))
        death = Death(call, after)
        death.run(job.spec, job.run(until="commit"), "first")

        whole = parts_in(store, folder)
        assert whole in (None, old, new)
        seen.add(str(whole))
        if then == "retried":
            assert job.run().parts() == new
            assert names_in(folder) == ["_SUCCESS", "part-00000", "part-00001"]
        else:
            job.delete()
            assert parts_in(store, folder) in ([old, new] if whole == old else [new])
        assert names_in(job.scratch) == []
        if not death.struck:
            break
    assert len(seen) == 3


BY_DAY = """
def rows(path, line):
    mr.emit("log", line, None)
    for day in line.split():
        yield None, {"day": day, "line": line}
job = mr.Job(map=rows)
"""


def by_day(root, texts, **output):
    shape = {"path": f"{root}/out", "format": "jsonl", "partitionBy": ["day"], **output}
    log = {"log": {"path": f"{root}/log", "overwrite": True}}
    return InlineJob(job_spec(BY_DAY, texts, shape, namedOutputs=log))


def test_a_task_with_several_files(root, after):
    job = by_day(root, ["a b"])
    survive = job.execute

    def execute(assignment, uid):
        if assignment.kind != "map":
            return survive(assignment, uid)
        return Death(assignment.attempt + 1, after).run(job.spec, assignment, uid)

    job.execute = execute
    assert job.run().lines() == ['{"line":"a b"}'] * 2 and job.ran.count("map-0") > 12
    assert parts_in(Router(), f"{root}/log") == [b'{"key":"a b","value":null}\n']
    assert len(names_in(root)) == 5
    assert not list(Path(root).rglob(".podreduce-pending-*"))


@pytest.mark.repeat_except(root="folder", option="overwrite", then="deleted", after=False)
@pytest.mark.repeat_except(root="folder", option="overwritePartitions", then="retried", after=True)
@pytest.mark.parametrize("then", ["retried", "deleted"])
@pytest.mark.parametrize("option", ["overwrite", "overwritePartitions"])
def test_commit_of_several_folders(root, after, option, then):
    store, folders = Router(), [f"{root}/out", f"{root}/log"]

    def whole():
        return [parts_in(store, folder) for folder in folders]

    def names():
        return [name for name in names_in(root) if not name.endswith("/outcome.json")]

    by_day(root, ["a b", "b"]).run()
    old, old_files = whole(), {entry.url: store.get(entry.url) for entry in store.list(root)}
    by_day(root, ["b c"], **{option: True}).run()
    new, new_names = whole(), names()
    assert len(new[0]) == (2 if option == "overwrite" else 3)
    for call in count(1):
        store.delete([entry.url for entry in store.list(root)])
        for url, content in old_files.items():
            store.put(url, content)
        job, death = by_day(root, ["b c"], **{option: True}), Death(call, after)
        death.run(job.spec, job.run(until="commit"), "first")

        found = main, log = whole()
        assert found in (old, new) or (main is None and log in (None, old[1], new[1]))
        if then == "retried":
            job.run().result()
            assert (whole(), names()) == (new, new_names)
        else:
            job.delete()
            assert whole() in ([old, new] if found == old else [new])
        if not death.struck:
            break
    assert call > 20


def test_cleanup_and_purge(root, after):
    for call in count(1):
        folder = f"{root}/{call}"
        job = InlineJob(job_spec(WORD_COUNT, ["a"], folder))
        death = Death(call, after)
        death.run(job.spec, job.run(until="cleanup"), "first")
        assert (job.delete() if call % 2 else job.run()).lines() == ["a\t1"]
        assert names_in(job.scratch) == []
        if not death.struck:
            break
    assert call > 5


def parts_in(store, folder):
    """What a reader who trusts `_SUCCESS` finds; None without it."""
    names = names_in(folder)
    if "_SUCCESS" not in names:
        return None
    parts = [name for name in names if "part-" in name]
    assert parts == read_summary(store, folder).parts
    return [store.get(f"{folder}/{name}") for name in parts]
