from msgspec.structs import replace

from podreduce.client.views.live import live_progress
from podreduce.spec.metrics import Position
from tests.support.dashboard import record, sharing_backup, status

MAPPING = status("Mapping", steps=[(4, 1)], stage=1, done="0", counters={"map.input_records": 100})


def running(index, done, per_second=2, replayed=0, started=0, **changes):
    made = record("map", index, started, 10, ended=False, **changes)
    position = Position("map", done, 100, replayed, per_second)
    return replace(made, position=position, counters={"asked": done})


def test_finished_running_and_waiting_tasks_add_up():
    live = live_progress(MAPPING, [running(0, 90), running(1, 40), running(2, 20)])
    assert str(live.records) == "160 of about 400 records, 4/s, 1m0s left"
    assert (round(live.tasks, 2), live.added_to({"asked": 100})) == (0.6, {"asked": 160})


def test_the_time_left_is_at_least_that_of_the_slowest_task():
    tasks = [running(1, 10, per_second=1), running(2, 50, 50), running(3, 50, 50)]
    assert live_progress(MAPPING, tasks).records.seconds_left == 90


def test_only_the_latest_attempt_of_a_task_counts():
    attempts = [running(1, 80), running(1, 30, started=5, attempt=1), running(2, 70, epoch=9)]
    assert live_progress(MAPPING, attempts).counters == {"asked": 30}


def test_the_calls_of_a_backup_count_once():
    backup = sharing_backup("map", 1, 0, 10, records=30, ended=False)
    before, after = running(1, 20), running(1, 50, replayed=30)
    assert [live_progress(MAPPING, [own, backup]).records.done for own in (before, after)] == [
        150
    ] * 2
