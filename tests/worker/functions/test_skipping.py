import pytest

from tests.support.inline import InlineJob, job_spec, names_in, run_inline

FUSSY_MAP = """
def parse(path, line):
    mr.count("seen")
    yield "records", 1
    yield "total", int(line)
job = mr.Job(map=parse, reduce=sum)
"""


def test_a_skipped_record_leaves_no_pair_and_no_count(tmp_path):
    job = run_inline(FUSSY_MAP, ["1\nx\n2", "y\n4"], tmp_path / "out", skipBadRecords=2)
    result = job.result()
    assert job.lines() == ["records\t3", "total\t7"]
    assert (result.counters["seen"], result.counters["map.skipped"]) == (3, 2)
    assert result.skipped[0].startswith("inputs[0], line 2: 'x': ValueError")
    assert job.status.retries == 0


@pytest.mark.parametrize("inputs", [["x\ny"], ["x", "y"]], ids=["one task", "two tasks"])
def test_one_too_many_fails_the_job_and_a_higher_limit_resumes_it(tmp_path, inputs):
    job = InlineJob(job_spec(FUSSY_MAP, ["1", *inputs], tmp_path / "out", skipBadRecords=1)).run()
    assert job.status.reason == "TooManyBadRecords"
    assert names_in(tmp_path / "out") == []
    job.spec, job.resume_token = job.spec.model_copy(update={"skip_bad_records": 2}), "again"
    assert job.run().lines() == ["records\t1", "total\t1"]
    assert job.ran.count("map-0") == 1


def test_records_that_do_not_decode_or_parse(tmp_path):
    (tmp_path / "in.jsonl").write_bytes(b'1\n{"cut\n"\xff"\n2\n')
    inputs = [{"path": str(tmp_path / "in.jsonl"), "alias": "in.jsonl"}]
    assert run_inline(FUSSY_MAP, inputs, tmp_path / "strict").status.reason == "BadRecord"
    job = run_inline(FUSSY_MAP, inputs, tmp_path / "out", skipBadRecords=2)
    assert job.lines() == ["records\t2", "total\t3"]
    assert ["in.jsonl, line 2" in job.result().skipped[0], len(job.result().skipped)] == [True, 2]


def test_a_key_that_fails_in_reduce(tmp_path):
    source = """
    def invert(key, values):
        yield key, "begun"
        yield key, 1 / sum(values)
    job = mr.Job(map=lambda _, line: [(line[0], int(line[1:]))], reduce=invert)
    """
    job = run_inline(source, ["a2\nb1\nb-1\nc4"], tmp_path / "out", skipBadRecords=1)
    assert job.lines() == ["a\tbegun", "a\t0.5", "c\tbegun", "c\t0.25"]
    assert "'b': ZeroDivisionError" in job.result().skipped[0]


def test_a_record_that_fails_once_is_tried_again_as_it_was(tmp_path):
    source = """
    failed = []
    def once(path, row):
        row["n"] += 1
        if not failed:
            failed.append(True)
            raise ConnectionError
        yield "n", row["n"]
    job = mr.Job(map=once)
    """
    inputs = [{"text": '{"n": 1}', "format": "jsonl"}]
    job = run_inline(source, inputs, tmp_path / "out", skipBadRecords=1)
    assert (job.lines(), job.result().skipped) == (["n\t2"], [])


@pytest.mark.parametrize("mapper", ["fail", "mr.batched(fail, 2)", "mr.concurrent(fail, 2)"])
@pytest.mark.parametrize(
    "fault",
    [
        "raise OSError(errno.EFBIG, 'File too large')",
        "raise RuntimeError('a library failed') from OSError(errno.EIO, 'Input/output error')",
        "shutil.rmtree('../spills'); yield from [(1, bytes(5 << 20))] * 2",
    ],
)
def test_no_record_is_skipped_for_a_fault_of_the_disk(tmp_path, mapper, fault):
    source = f"import errno, shutil\ndef fail(key, value): {fault}\njob = mr.Job(map={mapper})"
    job = run_inline(source, ["a"], tmp_path / "out", skipBadRecords=5, maxAttempts=1)
    assert job.status.phase == "Failed" and "map.skipped" not in job.status.counters
