import pytest
from msgspec.structs import replace

from podreduce.client.views.attempts import reconstruct_attempts
from podreduce.spec.protocol import Details, Failure
from podreduce.spec.stops import StopReason, with_stops
from tests.support.dashboard import START, listed_failure, record, status

BROKE = Failure("UserError", "it broke")
ENDED_FROM_OUTSIDE = Failure("Disrupted", "it was told to end")
BUSY = status("Mapping", stage=1, retries=9)  # with more failures than it lists


def stopped(reason, *records, **fields):
    """A status that says why the master stopped these attempts."""
    made = status("Mapping", stage=1, **fields)
    made.checkpoint.stops = with_stops("", {each.assignment.id: reason for each in records})
    return made


def story(records, job_status=BUSY, now=100):
    attempts = reconstruct_attempts(records, None, job_status, START + now)
    return [f"{a.outcome}{' retry' * a.retry}{' backup' * a.backup}" for a in attempts]


def test_a_task_of_a_branch_shows_what_its_own_function_has_read():
    own = {"counters": {"b.map.input_bytes": 7}, "details": Details(seconds={"b.map": 1})}
    records = [replace(record("map", 0, 0, 1, label="a"), **own)]
    assert reconstruct_attempts(records, None, BUSY, START + 9)[0].count("input_bytes") == 7


def test_a_failure_is_followed_by_a_retry():
    records = [record("map", 0, 0, 1, failure=BROKE), record("map", 0, 2, 3, attempt=1)]
    assert story(records) == ["failed", "succeeded retry"]


@pytest.mark.parametrize(("now", "outcome"), [(25, "running"), (100, "lost")])
def test_a_local_attempt_runs_for_as_long_as_it_is_heard_from(now, outcome):
    assert story([record("map", 0, 0, 10, ended=False)], now=now) == [outcome]


@pytest.mark.parametrize("ending", [{"ended": False}, {"failure": ENDED_FROM_OUTSIDE}])
def test_an_attempt_beaten_by_its_backup_is_no_failure(ending):
    records = [record("map", 0, 0, 20, **ending), record("map", 0, 15, 20, attempt=1, backup=True)]
    assert story(records, stopped(StopReason.BEATEN, records[0])) == ["stopped", "succeeded backup"]


def test_an_attempt_that_vanished_long_before_its_backup_won_was_lost():
    records = [record("map", 0, 0, 9, ended=False), record("map", 0, 8, 60, attempt=1, backup=True)]
    assert story(records) == ["lost", "succeeded backup"]


def test_a_local_attempt_stops_running_as_soon_as_its_task_is_done():
    records = [record("map", 0, 0, 9, ended=False), record("map", 0, 8, 10, attempt=1, backup=True)]
    assert story(records, stopped(StopReason.BEATEN, records[0], done="0"), now=11)[0] == "stopped"


def test_a_seal_of_release_0_2_that_gave_way_is_no_failure_and_its_successor_no_retry():
    early = record("seal", 0, 0, 1, failure=Failure("TooEarly", "waited"))
    assert story([early, record("seal", 0, 2, 3, attempt=1)]) == ["stopped", "succeeded"]


def test_a_task_run_again_for_lost_output_is_a_retry():
    records = [record("map", 0, 0, 1), record("map", 0, 5, 6, epoch=1, uid="again")]
    assert story(records) == ["succeeded", "succeeded retry"]


def test_attempts_cut_short_by_the_jobs_failure_were_stopped():
    records = [record("map", 0, 0, 5, ended=False), record("map", 1, 1, 55, ended=False)]
    assert story(records, stopped(StopReason.JOB_FAILED, records[1])) == ["lost", "stopped"]


def test_an_attempt_replaced_after_a_suspension_was_stopped():
    records = [
        record("map", 0, 0, 5, failure=ENDED_FROM_OUTSIDE),
        record("map", 0, 8, 9, attempt=1),
    ]
    job_status = stopped(StopReason.SUSPENDED, records[0])
    assert story(records, job_status) == ["stopped", "succeeded"]
    first, _ = reconstruct_attempts(records, None, job_status, START)
    assert first.stopped_because == "The job was suspended"


def test_an_attempt_that_ended_by_itself_as_it_was_stopped_keeps_its_own_end():
    records = [record("map", 0, 0, 5), record("map", 1, 0, 5, failure=BROKE)]
    assert story(records, stopped(StopReason.SUSPENDED, *records)) == ["succeeded", "failed"]


def test_the_status_supplies_causes_and_attempts_that_no_record_has():
    failures = [
        listed_failure("map-0", 0, "OutOfMemory"),
        listed_failure("map-1", 0, "Disrupted", at=7),
    ]
    job_status = status("Mapping", failures=failures, retries=2)
    attempts = reconstruct_attempts(
        [record("map", 0, 0, 2, ended=False)], None, job_status, START + 8
    )
    assert [(a.task, a.outcome, a.failure.reason) for a in attempts] == [
        ("map-0", "failed", "OutOfMemory"),
        ("map-1", "lost", "Disrupted"),
    ]


def test_a_success_that_the_master_never_saw_is_one_lost_attempt():
    job_status = status(failures=[listed_failure("map-0", 0, "Disrupted")], retries=1)
    assert story([record("map", 0, 0, 1)], job_status) == ["lost"]
