import json

import pytest

from podreduce.client.cluster.staging import Staging
from podreduce.spec.job import parse_spec


@pytest.mark.parametrize(
    ("format", "path", "staged"),
    [
        ("files", "out", [".b", "_SUCCESS", "a"]),
        ("files", "{out,out}", [".b", "_SUCCESS", "a"]),
        ("files", "out/*", ["_SUCCESS", "a"]),
        ("files", "out/a", ["a"]),
        ("text", "out", ["a"]),
    ],
)
def test_success_is_staged_only_where_it_makes_hidden_names_data(tmp_path, format, path, staged):
    (out := tmp_path / "out").mkdir()
    for name in ("a", ".b"):
        (out / name).write_text("1")
    summary = {"version": 1, "job": "j", "uid": "u", "started": 0, "counters": {}, "skipped": []}
    summary |= {"warnings": [], "format": format, "parts": ["a", ".b"]}
    (out / "_SUCCESS").write_text(json.dumps(summary))
    fields = {"code": {"python": "x"}, "inputs": [{"path": f"{tmp_path}/{path}"}]}
    spec = parse_spec(fields | {"output": {"path": "s3://b/o"}})
    files = Staging(spec, "s3://b/_podreduce/staged/1").input_files
    assert sorted(files) == [str(out / name) for name in staged]
