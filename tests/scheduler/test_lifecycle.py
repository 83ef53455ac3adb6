"""Suspending, resuming, deadlines, and pods that cannot start."""

import pytest

from podreduce.errors import JobError
from podreduce.scheduler import Obstacle, State, format_duration
from tests.support.scheduling import Table

BAD_IMAGE = Obstacle("ErrImagePull: not found")
QUOTA = Obstacle("exceeded quota", queued=True)


def blocked_by(obstacle, **spec):
    table = Table(**spec)
    table.starts_at_once = False
    return table.decide().change("plan/0", obstacle=obstacle).decide()


def test_suspending_stops_attempts_and_keeps_finished_tasks():
    table = Table.planned((3, 1), maxAttempts=1).end("map-0/0").edit(suspend=True)
    assert (table.status.phase, table.status.maps, table.live) == ("Suspended", "1/3", [])
    assert [condition.type for condition in table.status.conditions] == ["Suspended"]
    assert not table.decision.settled
    assert table.edit(suspend=False).assignment("plan/0").resumed
    assert table.succeed("plan/0", done="0").started == ["map-1/0", "map-2/0"]
    assert (table.status.phase, table.status.conditions, table.status.retries) == ("Mapping", [], 0)


def test_a_job_made_suspended_starts_nothing():
    assert not Table(suspend=True).decide().started


def test_a_commit_rolls_forward_past_suspension_and_deadline():
    table = Table.planned((1, 0), activeDeadlineSeconds=5).run_until("commit").edit(suspend=True)
    assert table.wait(10).lose("commit/0").succeed("commit/1").status.phase == "Succeeded"


def test_a_commit_does_not_begin_once_suspended():
    assert not Table.planned((1, 0)).end("map-0/0").edit(suspend=True).started


def test_a_suspension_takes_hold_when_the_commit_goes_back():
    table = Table.planned((1, 0)).run_until("commit").edit(suspend=True)
    table.fail("commit/0", "OutputLost", lost="0")
    assert (table.status.phase, table.live) == ("Suspended", [])


def test_the_active_deadline_fails_the_job_on_time():
    table = Table.planned((2, 1), activeDeadlineSeconds=30).wake()
    assert (table.now, table.status.reason, table.live) == (1030, "DeadlineExceeded", [])


def test_time_spent_suspended_does_not_count():
    table = Table.planned((2, 1), activeDeadlineSeconds=30).edit(suspend=True).wait(99)
    assert table.edit(suspend=False).decision.wake_at == table.now + 30


def test_resume_has_a_plan_check_what_is_finished_and_gives_fresh_attempts():
    table = Table.planned((2, 1), maxAttempts=2).succeed("map-0/0")
    assert table.fail("map-1/0").wake().fail("map-1/1").status.phase == "Failed"
    assert table.show(resume_token="1").assignment("plan/0").resumed
    assert (table.status.conditions, table.status.completion_time) == ([], None)
    assert table.succeed("plan/0", done="0").live == ["map-1/0"]
    assert not table.status.checkpoint.is_resumed
    assert table.fail("map-1/0").wake().finish().status.phase == "Succeeded"


def test_one_request_resumes_once_and_only_a_job_that_had_failed():
    table = Table.planned((1, 1), maxAttempts=1).show(resume_token="early").fail("map-0/0")
    assert table.decide().status.phase == "Failed"
    assert (
        table.show(resume_token="1").succeed("plan/0").fail("map-0/0").decide().status.phase
        == "Failed"
    )


def test_a_pod_that_cannot_start_says_why_and_fails_the_job_at_the_deadline():
    table = blocked_by(BAD_IMAGE, startDeadlineSeconds=50)
    assert table.status.message == "A pod cannot start: ErrImagePull: not found"
    assert (table.wake().now, table.status.reason) == (1050, "CannotStart")
    assert table.status.message == "No pod could start for 50 s: ErrImagePull: not found"


def test_a_pod_that_cannot_be_created_is_treated_alike():
    table = Table().show(refusal=Obstacle("denied by a webhook")).wake()
    assert table.status.message == "No pod could start for 600 s: denied by a webhook"


def test_the_start_deadline_is_off_while_anything_runs():
    table = Table.planned((2, 1), backupTasks=False)
    table.change("map-1/0", state=State.WAITING, obstacle=BAD_IMAGE).decide().wait(9999)
    assert table.status.phase == "Mapping"
    assert table.succeed("map-0/0").decision.wake_at == table.now + 600


def test_waiting_for_quota_says_so_and_spends_nothing():
    for table in (blocked_by(QUOTA), Table().show(refusal=QUOTA)):
        status = table.wait(99_999).status
        assert (status.phase, status.retries) == ("Pending", 0)
        assert status.message == "Waiting: exceeded quota"


def test_a_job_that_may_not_run_here_starts_nothing():
    table = Table().show(violation=JobError("Forbidden", "that account is not allowed"))
    assert (table.status.reason, table.started) == ("Forbidden", [])


def test_time_to_live_runs_from_the_end_and_waits_for_the_cleanup():
    table = Table.planned((1, 0), ttlSecondsAfterFinished=0).run_until("cleanup")
    assert not table.decision.expired
    assert table.finish().decision.expired
    table = Table.planned((1, 0), ttlSecondsAfterFinished=60, maxAttempts=1).fail("map-0/0")
    assert not table.decision.expired
    assert (table.wake().now, table.decision.expired) == (1060, True)


@pytest.mark.parametrize(
    ("seconds", "text"), [(-1, "0s"), (41.9, "41s"), (185, "3m5s"), (7800, "2h10m")]
)
def test_durations_read_like_ages(seconds, text):
    assert format_duration(seconds) == text


def test_the_duration_adds_up_over_suspensions_and_resumes_without_the_pauses():
    table = Table.planned((1, 1), maxAttempts=1).wait(10).edit(suspend=True).wait(500)
    assert table.status.seconds_run(table.now) == 10
    table.edit(suspend=False).wait(5).fail(*table.live).wait(500)
    assert table.status.seconds_run(table.now) == 15
    table.show(resume_token="again").wait(7)
    assert table.status.seconds_run(table.now) == 22


def test_after_a_resume_numbers_go_on_and_failures_are_marked():
    table = Table.planned((2, 1), maxAttempts=2).fail("map-1/0").wake().fail("map-1/1")
    table.show(resume_token="1").succeed("plan/0").fail("map-1/0")
    assert [table.assignment(name).attempt for name in ("plan/0", "map-0/0")] == [1, 2]
    listed = [(each.attempt, each.before_resume) for each in table.status.failures]
    assert (listed, table.status.phase) == ([(0, True), (1, True), (2, False)], "Mapping")
