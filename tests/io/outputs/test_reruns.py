"""A day that is run again is replaced in every table, and an old run replaces no newer one."""

import json

import pytest

from tests.support.inline import InlineJob, job_spec, names_in

SPLIT = """
def split(path, row):
    if row["n"] < 0:
        mr.emit("rejected", None, row | {"why": str(row["n"])})
    else:
        yield None, row
job = mr.Job(map=split)
"""


@pytest.fixture
def job_for(tmp_path):
    def make(*rows, format="jsonl", columns=("day",), limit=None, **output):
        table = {"format": format, "partitionBy": ["day"], "overwritePartitions": True}
        text = "\n".join(json.dumps({"day": day, "n": n}) for day, n in rows)
        rejected = {"path": f"{tmp_path}/rejected", **table, "partitionBy": list(columns)}
        given, main = {"text": text, "format": "jsonl", "limit": limit}, table | output
        named = {"rejected": rejected}
        return InlineJob(
            job_spec(SPLIT, [given], {"path": f"{tmp_path}/t", **main}, namedOutputs=named)
        )

    return make


def partitions(folder):
    return [name.rpartition("/")[0] for name in names_in(folder) if "/" in name]


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
@pytest.mark.parametrize("columns", [["day"], ["why", "day"]])
def test_the_rejects_of_a_fixed_day_go(job_for, tmp_path, format, columns):
    job_for(("a", 1), ("a", -1), ("b", 1), ("b", -2), format=format, columns=columns).run()
    notes = job_for(("a", 1), format=format, columns=columns).run().result().notes
    assert [name[-5:] for name in partitions(tmp_path / "rejected")] == ["day=b"]
    assert (
        partitions(tmp_path / "t") == ["day=a", "day=b"]
        and "day=a (by no rows); added none" in notes[-1]
    )


@pytest.mark.parametrize("rows", [[("a", -1)], [("a", -1), ("b", 1)]])
def test_a_day_whose_rows_are_now_all_rejected_goes(job_for, tmp_path, rows):
    job_for(("a", 1), ("b", 1)).run()
    job_for(*rows).run().result()
    assert (partitions(tmp_path / "t"), partitions(tmp_path / "rejected")) == (["day=b"], ["day=a"])


def test_one_stray_reject_empties_no_other_day(job_for, tmp_path):
    job_for(("a", 1)).run()
    status = job_for(("b", 1), ("a", -1)).run().status
    assert status.reason == "OutputExists" and "would empty" in status.message
    assert partitions(tmp_path / "t") == ["day=a"]


@pytest.mark.parametrize("later", [{}, {"overwritePartitions": None, "overwrite": True}])
def test_an_old_run_does_not_replace_a_later_ones_day(job_for, tmp_path, later):
    (old := job_for(("a", 1))).run(until="commit")
    newer = job_for(("a", 2), **later).run()
    job_for(("b", 3)).run().result()
    assert old.run().status.reason == "OutputExists" and newer.uid in old.status.message
    assert (tmp_path / "t/day=a/part-00000.jsonl").read_text() == '{"n":2}\n'


def test_a_later_run_replaces_an_earlier_ones_day_whichever_commits_first(job_for, tmp_path):
    (old := job_for(("a", 1))).run(until="commit")
    (newer := job_for(("a", 2))).run(until="commit")
    assert old.run().status.phase == newer.run().status.phase == "Succeeded"
    assert (tmp_path / "t/day=a/part-00000.jsonl").read_text() == '{"n":2}\n'


def test_an_old_job_that_starts_again_replaces_no_later_output(tmp_path):
    output = {"path": f"{tmp_path}/out", "overwrite": True}
    source = "job = mr.Job(map=lambda path, line: [(line, 1 / {})])"
    old = InlineJob(job_spec(source.format(0), ["old"], output, maxAttempts=1)).run()
    newer = InlineJob(job_spec(source.format(1), ["new"], output)).run()
    assert old.resume(source.format(2)).status.reason == "OutputExists"
    assert newer.lines() == ["new\t1.0"]


def test_a_sample_replaces_no_day(job_for):
    status = job_for(("a", 1), limit=1).run().status
    assert status.reason == "InvalidSpec" and "by a sample" in status.message
