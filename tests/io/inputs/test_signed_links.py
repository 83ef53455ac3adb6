"""A link's query may be a credential, so it appears nowhere that others read."""

import json
from pathlib import Path

import pytest

from podreduce.storage import backoff
from podreduce.worker import context
from tests.support.inline import run_inline
from tests.support.loopback import Answer, serving

QUERY = "?id=1&sig=S3CR3T/x"
KEYS = """
import logging, os
logging.basicConfig(level=logging.DEBUG)
job = mr.Job(map=lambda path, row: [(path, sorted(os.listdir()))] if row["n"] else 1 / 0)
"""


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(backoff, "sleep", lambda seconds: None)
    monkeypatch.chdir(tmp_path)


def rows(request):
    if request.path.startswith("/list"):
        return Answer(200, f"a.jsonl{QUERY}\n".encode())
    return Answer(200, b'{"n": 1}\n{"n": 0}\nnot json\n', {"ETag": '"1"'})


@pytest.mark.parametrize("given", ["-i {url}/a.jsonl{query}", "--inputs-from {url}/list{query}"])
@pytest.mark.parametrize("flags", ["--skip-bad-records 2 --cache cache", "--max-attempts 1"])
def test_a_run_shows_and_keeps_no_query(podreduce, given, flags):
    Path("job.py").write_text(f"import podreduce as mr{KEYS}")
    with serving(rows) as url:
        given = given.format(url=url, query=QUERY)
        ran = podreduce(f"run job.py {given} --file {url}/side.bin{QUERY} -o out --json {flags}")
    shown = [ran, *(podreduce(f"{command} ./out") for command in ("status", "logs", "cat"))]
    kept = [path.read_bytes() for path in Path().glob("[oc]*/**/*") if path.is_file()]
    assert "S3CR3T" not in repr((shown, kept))
    assert "a.jsonl, line 2" in ran.err and "GET /a.jsonl" in shown[2].out
    if ran.status == 0:
        key, names = shown[3].out.split("\t")
        assert key.endswith("a.jsonl") and "side.bin" in json.loads(names)


@pytest.mark.parametrize("answer", [Answer(404), Answer(403), Answer(503), None])
@pytest.mark.parametrize("field", ["path", "pathsFrom"])
def test_no_fault_quotes_it(tmp_path, monkeypatch, answer, field):
    monkeypatch.setattr(context, "_PLAN_RETRY_TIMEOUT", 0)
    monkeypatch.setattr(backoff, "_LIMIT_SECONDS", 0)
    with serving(lambda request: answer) as url:
        signed = url.replace("//", "//user:S3CR3T@") + f"/a.txt{QUERY}"
        job = run_inline("job = mr.Job()", [{field: signed}], tmp_path / "out", maxAttempts=1)
    assert f"{url}/a.txt" in job.status.message and "S3CR3T" not in job.status.model_dump_json()


def test_links_that_differ_only_in_their_query_keep_keys_and_cache_entries_apart(tmp_path):
    def keys(*ids):
        inputs = [{"path": f"{url}/export?id={each}&sig=a/b"} for each in ids]
        output = {"path": f"{tmp_path}/out", "overwrite": True}
        job = run_inline("job = mr.Job()", inputs, output, cache={"path": f"{tmp_path}/cache"})
        return [line.removeprefix(url) for line in job.lines()]

    with serving(lambda request: Answer(200, request.path[11].encode(), {"ETag": '"1"'})) as url:
        assert keys(7, 8) == ["/export#1\t7", "/export#2\t8"]
        assert (keys(7), keys(8)) == (["/export\t7"], ["/export\t8"])


def test_a_link_that_is_pasted_with_a_space_or_a_wrong_port_shows_no_query(podreduce):
    Path("job.py").write_text("import podreduce as mr\njob = mr.Job()")
    with serving(lambda request: Answer(200, b"x\n", {"ETag": '"1"'})) as url:
        ran = podreduce("run", "job.py", "-i", f" {url}/a.txt{QUERY}", "-o", "out")
    assert ran.status == 0 and "S3CR3T" not in repr(ran)
    ran = podreduce(f"run job.py -i http://127.0.0.1:abc/a.txt{QUERY} -o other")
    assert "no valid host and port" in ran.err and "S3CR3T" not in repr(ran)
