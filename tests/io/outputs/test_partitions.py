"""The output's shape: partitions, replacing some of them, and the size of files."""

import json
import random
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

from podreduce.io.outputs import partitions
from podreduce.io.outputs.reading import result_as_text
from podreduce.storage import Router
from podreduce.workdir import files
from tests.support.inline import InlineJob, job_spec, names_in, run_inline
from tests.support.memory import peak_mebibytes

AS_ROWS = "job = mr.Job(map=lambda path, row: [(None, row)])"
ODD_VALUES = ["en", "a/b", "..", "100%", "a=b", "é 😀", "x\ny", "a+b", "%41", "_x", "[*]"]


def rows_job(folder, rows, source=AS_ROWS, **output):
    given = {"text": "\n".join(map(json.dumps, rows)), "format": "jsonl"}
    shape = {"path": str(folder), "format": "jsonl", "partitionBy": ["day"], **output}
    return InlineJob(job_spec(source, [given], shape))


def days_job(folder, days, n, **output):
    return rows_job(folder, [{"day": d, "n": n} for d in days], overwritePartitions=True, **output)


def rows_in(job):
    text = b"".join(result_as_text(Router(), job.result()))
    return list(map(json.loads, text.splitlines()))


def by_day(job):
    return "".join(f"{row['day']}{row['n']}" for row in rows_in(job))


def test_rows_go_to_folders_without_those_columns(root):
    rows = [{"n": n, "day": n % 2, "lang": lang} for n, lang in enumerate(["en", None, "en"])]
    job = rows_job(f"{root}/out", rows, partitionBy=["lang", "day"]).run()
    assert names_in(f"{root}/out") == [
        "_SUCCESS",
        "lang=__HIVE_DEFAULT_PARTITION__/day=1/part-00000.jsonl",
        "lang=en/day=0/part-00000.jsonl",
    ]
    assert job.parts() == [b'{"n":1}\n', b'{"n":0}\n{"n":2}\n']


READERS = {
    "duckdb": lambda out: duckdb.sql(f"select day, n from '{out}/**/*.parquet'").fetchall(),
    "pandas": lambda out: pd.read_parquet(out)[["day", "n"]].itertuples(index=False, name=None),
    "polars": lambda out: pl.read_parquet(f"{out}/**/*.parquet", hive_partitioning=True)[
        "day", "n"
    ].rows(),
    "podreduce": lambda out: [
        (row["day"], row["n"])
        for row in rows_in(
            run_inline(AS_ROWS, [{"path": str(out)}], {"path": f"{out}2", "format": "jsonl"})
        )
    ],
}


@pytest.mark.parametrize("reader", READERS)
def test_other_programs_read_any_text_back(tmp_path, reader):
    rows = [{"day": day, "n": n} for n, day in enumerate(ODD_VALUES)]
    job = rows_job(tmp_path / "out", rows, format="parquet").run()
    assert len(job.result().parts) == len(rows)
    assert sorted(READERS[reader](tmp_path / "out")) == sorted((r["day"], r["n"]) for r in rows)


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ({"n": 1}, "no column 'day'"),
        ({"day": 1}, "no column besides"),
        ({"day": [1], "n": 1}, "cannot name a partition"),
        ({"day": "x" * 300, "n": 1}, "too long"),
    ],
)
def test_a_row_with_no_partition_is_refused(tmp_path, row, error):
    job = rows_job(tmp_path / "out", [row]).run()
    assert job.status.reason == "BadPair" and error in job.status.message


def test_only_the_partitions_that_are_written_are_replaced(root):
    days_job(f"{root}/out", "abc", 1).run()
    assert by_day(days_job(f"{root}/out", "bd", 2, compression="gzip").run()) == "a1b2c1d2"
    assert "day=b/part-00000.jsonl" not in names_in(f"{root}/out")
    assert by_day(days_job(f"{root}/out", "", 3).run()) == "a1b2c1d2"
    assert by_day(rows_job(f"{root}/out", [{"day": "z", "n": 4}], overwrite=True).run()) == "z4"
    assert names_in(f"{root}/out") == ["_SUCCESS", "day=z/part-00000.jsonl"]


def test_two_days_can_run_at_the_same_time(root):
    first = days_job(f"{root}/out", "a", 1)
    first.run(until="commit")
    days_job(f"{root}/out", "b", 2).run()
    assert by_day(first.run()) == "a1b2"


def test_new_partitions_keep_the_columns_of_the_old(tmp_path):
    days_job(tmp_path / "out", "a", 0.5, format="parquet").run()
    days_job(tmp_path / "out", "b", None, format="parquet").run()
    assert pl.read_parquet(f"{tmp_path}/out/*/*.parquet")["n"].to_list() == [0.5, None]


def test_partitions_of_another_shape_are_not_mixed_in(tmp_path):
    days_job(tmp_path / "out", "a", 1).run()
    job = days_job(tmp_path / "out", "b", 1, format="parquet").run()
    assert job.ran == ["plan"] and "does not fit parquet" in job.status.message


@pytest.mark.repeat_except(compression=None)
@pytest.mark.repeat_except(format="jsonl")
@pytest.mark.parametrize("compression", [None, "zstd"])
@pytest.mark.parametrize("format", ["jsonl", "parquet", "pairs", "text"])
def test_files_stay_near_their_size_and_sort_in_order(tmp_path, format, compression):
    source = """
    import random
    job = mr.Job(map=lambda *_: ((n, random.Random(n).randbytes(50).hex()) for n in range(30_000)))
    """
    output = {"format": format, "compression": compression}
    whole = run_inline(source, ["."], {"path": f"{tmp_path}/whole", **output})
    job = run_inline(source, ["."], {"path": f"{tmp_path}/cut", "maxFileSize": "256Ki", **output})
    parts = job.result().parts
    assert parts == sorted(parts) and len(parts) > 4
    assert all(0.6 < Path(part).stat().st_size / (256 << 10) < 1.4 for part in parts[:-1])
    assert rows_as_text(job) == rows_as_text(whole)


def rows_as_text(job):
    return b"".join(result_as_text(Router(), job.result()))


@pytest.mark.parametrize(
    ("module", "limit", "error"),
    [(partitions, "MAX_OUTPUT_PARTITIONS", "partitions of one"), (files, "MAX_FILES", "files")],
)
def test_too_many_partitions_or_files_leave_nothing(tmp_path, monkeypatch, module, limit, error):
    monkeypatch.setattr(module, limit, 2)
    job = days_job(tmp_path / "out", "abc", 1).run()
    assert job.status.reason == "LimitExceeded" and error in job.status.message
    job.delete()
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("days", [1000, pytest.param(5000, marks=pytest.mark.repeat)])
def test_memory_does_not_grow_with_the_partitions(tmp_path, monkeypatch, days):
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    rows = ({"day": n % days, "text": draw.randbytes(100).hex()} for n in range(20 * days))
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("job.py").write_text(f"import podreduce as mr\n{AS_ROWS}")
    shape = "--output-format parquet --partition-output-by day --split-size 1Gi"
    assert peak_mebibytes(f"run job.py -i in.jsonl -o out --memory 256Mi {shape}") < 256
    assert len(list(Path("out").glob("day=*/part-*"))) == days
