"""Backups make some of a task's calls, and the task gives what it would give alone."""

import gzip
from functools import partial
from itertools import count
from unittest import mock

import pytest

from podreduce.io.formats.records import Batch
from podreduce.io.inputs import sizing
from podreduce.worker.sharing import claims
from podreduce.worker.sharing.estimates import RecordCount
from tests.support.dying import Death
from tests.support.logged_calls import KINDS, Jobs, outcome, with_state
from tests.support.sharing import run_backup, sharing_every_task


@pytest.fixture
def jobs(tmp_path):
    with sharing_every_task():
        yield Jobs(tmp_path)


def shared(job, kind="map", function=1, backups=None, owned=2):
    """Runs the job. The task's own attempt makes the first two calls, and a backup the others."""
    alone = job.execute

    def execute(assignment, uid):
        if assignment.kind == kind and assignment.may_offer:
            for backup in backups or [alone]:
                run_backup(backup, assignment, function, owned)
        return alone(assignment, uid)

    job.execute = execute
    return job.run()


def replayed(job):
    return sum(n for name, n in job.result().counters.items() if "replayed_records" in name)


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"concurrent"}))
def test_each_call_is_made_once(jobs, kind):
    source = f"job = {KINDS[kind]}"
    right = outcome(jobs.job(source).run())
    where = {"reduce": ("reduce", 1), "later": ("reduce", 2)}.get(kind, ("map", 1))
    job = shared(jobs.job(source), *where)
    assert (outcome(job), jobs.calls, replayed(job)) == (right, 8, 6)


def test_the_calls_of_a_tasks_later_part_are_shared(jobs, monkeypatch):
    monkeypatch.setattr(sizing, "default_reducers", lambda total, maps: 4)
    source = f"job = {KINDS['reduce']}"
    right = outcome(jobs.job(source, reducers=4).run())
    job = shared(jobs.job(source, reducers=None), "reduce", function=2, owned=0)
    assert outcome(job) == right and replayed(job) and "reduce-2" not in job.ran


def test_the_calls_of_a_branch_are_shared(jobs):
    source = f"job = mr.Job({{mr.Job(lambda *_: []): None, {KINDS['map']}: None}})"
    right = outcome(jobs.job(source).run())
    job = shared(jobs.job(source))
    assert (outcome(job), jobs.calls) == (right, 8) and "map-1" in job.ran
    assert job.result().counters["step2.map.replayed_records"] == 6


def test_equal_records_of_a_compressed_file_are_each_a_call(jobs):
    for path in (jobs.folder / "in").iterdir():
        path.unlink()
    (jobs.folder / "in/a.jsonl.gz").write_bytes(gzip.compress(b'{"n": 0}\n' * 20))
    job = jobs.job("job = mr.Job(lambda _, r: [(call(r['n']), os.urandom(8).hex())])")
    assert len(set(shared(job).lines())) == jobs.calls == 20 and replayed(job) == 18


def test_a_second_backup_takes_nothing_that_the_first_has_made(jobs):
    job = jobs.job(with_state("", "1"))
    assert replayed(shared(job, backups=[job.execute] * 2)) == 6 and jobs.calls == 8


def test_a_bad_record_that_a_backup_meets_is_skipped_once(jobs):
    result = shared(jobs.job(with_state("", "1 // (n - 6)"), skipBadRecords=1)).result()
    assert len(result.skipped) == result.counters["map.skipped"] == 1
    assert result.counters["calls"] == 7 and result.counters["map.replayed_records"] == 5


def test_a_bad_record_that_a_backup_meets_fails_only_the_tasks_own_attempt(jobs):
    status = shared(jobs.job(with_state("", "1 // (n - 6)"), maxAttempts=1)).status
    (failure,) = status.failures
    assert status.phase == "Failed" and "6.jsonl, line 1" in failure.message


@pytest.mark.parametrize("changes_at", ["True", "n == 1", "n == 4", "n == 7"])
def test_a_call_that_a_backup_made_in_another_state_is_of_no_use(jobs, changes_at):
    source = with_state("SEEN = []", f"{changes_at} and SEEN.append(n) or SEEN")
    assert shared(jobs.job(source)).parts() == jobs.job(source).run().parts()


@pytest.mark.parametrize(
    ("source", "is_offered"),
    [
        (with_state("", "1"), True),
        (with_state("SEEN = []", "SEEN.append(n)"), False),
        (with_state("SEEN = []", "n == 7 and SEEN.append(n)"), False),
        (with_state("IDS = itertools.count()", "n == 7 and next(IDS)"), False),
        (with_state("T = {}\ndef t():\n if not T: T.update(a=1)\n return T", "t()"), True),
        (
            with_state(
                "FIRST = [0]\ndef listed(n):\n out = FIRST + [1]\n out.append(n)\n return out",
                "listed(n)",
            ),
            True,
        ),
        (f"job = {KINDS['concurrent']}", False),
        ("job = mr.Job(mr.per_task(lambda rows: [(1, call(r)) for r in rows]))", False),
    ],
    ids=[
        "plain",
        "state",
        "rare state",
        "a rare draw",
        "a loaded table",
        "a local list",
        "concurrent",
        "per task",
    ],
)
def test_only_independent_calls_are_offered(jobs, source, is_offered):
    jobs.job(source, reducers=None).run(until="commit")
    assert any(path.is_file() for path in jobs.folder.glob("**/claims/**/*")) == is_offered


@pytest.mark.parametrize(("stamp", "is_shared"), [("1", True), ("os.urandom(8).hex()", False)])
def test_a_backup_with_other_arguments_than_the_owners_makes_no_call(jobs, stamp, is_shared):
    job = jobs.job(
        f"job = mr.Job(mr.per_task(lambda rows: [(r['n'], {stamp}) for _, r in rows]))"
        ".then(lambda n, _: [(call(n), 1)])",
        fails=True,
    )
    alone = job.execute

    def execute(assignment, uid):  # between the two attempts, the first one's claim is still there
        if assignment.kind == "map" and assignment.attempt:
            run_backup(alone, assignment, function=2, owned=0)
            assert (jobs.calls > 5) == is_shared
        return alone(assignment, uid)

    job.execute = execute
    with mock.patch.object(claims.Pace, "block_seconds", lambda *_: 1e-9):
        assert job.run().result()


@pytest.mark.parametrize(
    ("batches_by_file", "position", "least"),
    [([[10]], 3, 200), ([[10], [10]], 13, 200), ([[10] * 3], 25, 50)],
)
def test_the_records_of_files_that_are_yet_to_be_read_count(batches_by_file, position, least):
    records = RecordCount()
    records.input_bytes = 2000 if len(batches_by_file[0]) == 1 else 100
    for sizes in batches_by_file:
        records.open_file(100)
        list(records.counting(Batch(None, [0] * size, None) for size in sizes))
    assert records.estimate(position, bytes_each=10) == least


@pytest.mark.repeat_except(after=True)
@pytest.mark.parametrize("after", [False, True])
def test_a_backup_may_die_at_any_store_call(jobs, after):
    source = f"job = {KINDS['map']}"
    right = outcome(jobs.job(source).run())
    for call in count(1):
        job, death = jobs.job(source), Death(call, after)
        assert outcome(shared(job, backups=[partial(death.run, job.spec)])) == right
        if not death.struck:
            break
    assert call > 20
