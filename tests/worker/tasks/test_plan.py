"""Mistakes that the plan finds, before any other task runs."""

import pytest

from tests.support.inline import WORD_COUNT, run_inline

BY_NAME = "job = mr.Job(map={'left': None, 'right': None})"


@pytest.mark.parametrize(
    ("source", "inputs", "fields", "message"),
    [
        (BY_NAME, ["x"], {}, "none for an input without a name"),
        (BY_NAME, [{"name": "left", "text": "x"}], {}, "--named-input right"),
        (WORD_COUNT, ["x"], {"reducers": 0}, "not map-only"),
        ("job = mr.Job(schema=1)", ["x"], {}, "--output-format parquet"),
        ("job = mr.Job(read=print)", [{"text": "x", "format": "csv"}], {}, "give no format"),
        (WORD_COUNT, [{"path": "/no/such/input"}], {}, "/no/such/input"),
        (WORD_COUNT, ["x"], {"code": {"files": ["/no/such/side"]}}, "/no/such/side"),
        (WORD_COUNT, ["x\n" * 6000], {"splitSize": 2, "reducers": 200_000}, "1,000,000,000"),
        (WORD_COUNT, ["x"], {"code": {"requirements": ["--no-index", "absent"]}}, "absent"),
    ],
)
def test_it_fails_at_once_with_the_cause(tmp_path, source, inputs, fields, message):
    job = run_inline(source, inputs, tmp_path / "out", **fields)
    assert (job.status.phase, job.ran) == ("Failed", ["plan"])
    assert message in job.status.message


@pytest.mark.parametrize("output", ["data", "data/out"])
def test_an_output_that_overlaps_an_input_is_refused(tmp_path, output):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/part-00000").write_text("a")
    fields = {"path": str(tmp_path / output), "overwrite": True}
    job = run_inline(WORD_COUNT, [{"path": str(tmp_path / "data")}], fields)
    assert job.status.reason == "OutputOverlapsInput"


def test_an_input_that_takes_in_the_scratch_folder_is_refused(tmp_path):
    inputs = [{"path": str(tmp_path / "in"), "format": "lines"}]
    storage = {"scratch": str(tmp_path / "in/tmp")}
    job = run_inline(WORD_COUNT, inputs, tmp_path / "out", storage=storage)
    assert "scratch folder" in job.status.message


def test_wrong_keys_name_the_endpoint(s3, s3_server, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    job = run_inline(WORD_COUNT, ["x"], f"{s3}/out")
    assert job.ran == ["plan"]
    assert s3_server.settings["AWS_ENDPOINT_URL"] in job.status.message


def test_an_output_that_cannot_be_written_is_found_now(tmp_path):
    (tmp_path / "file").touch()
    job = run_inline(WORD_COUNT, ["x"], tmp_path / "file/out", storage={"scratch": str(tmp_path)})
    assert job.ran == ["plan"]
    assert job.status.message.startswith(f"Cannot write to the output {tmp_path}/file/out")
