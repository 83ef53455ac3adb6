"""The fork server imports pyarrow once for a job whose tasks would each import it."""

import sys

import pytest

from podreduce.client.local.launching import _likely_libraries
from tests.support.inline import job_spec


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux preloads libraries")
@pytest.mark.parametrize(("format", "expected"), [("csv", ["arrow"]), ("jsonl", [])])
def test_csv_needs_arrow_as_an_output_but_not_as_an_input(format, expected):
    spec = job_spec("", [{"path": "/in.csv", "format": "csv"}], {"path": "/out", "format": format})
    assert _likely_libraries(spec.to_json()) == expected
    assert _likely_libraries(f"run -i in.csv --format csv --output-format {format}") == expected
