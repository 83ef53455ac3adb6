"""The status says why each attempt was stopped."""

import pytest

from podreduce.spec.stops import AttemptId, StopReason, unpack_stops, with_stops
from tests.support.scheduling import Table


def reasons(table):
    stops = unpack_stops(table.status.checkpoint.stops)
    launched = {name: launch.assignment.id for name, launch in table.launches.items()}
    return {name: stops[attempt] for name, attempt in launched.items() if attempt in stops}


@pytest.mark.parametrize(
    ("move", "expected"),
    [
        (lambda table: table.edit(suspend=True), {"map-0/0": "Suspended", "map-1/0": "Suspended"}),
        (lambda table: table.edit(parallelism=1), {"map-1/0": "Parallelism"}),
        (lambda table: table.delete(), {"map-0/0": "Deleted", "map-1/0": "Deleted"}),
        (lambda table: table.fail("map-0/0", fatal=True), {"map-1/0": "JobFailed"}),
        (lambda table: table.lose("map-0/0"), {}),
        (lambda table: table.succeed("map-0/0", "map-1/0"), {}),
    ],
)
def test_each_move_has_its_reason(move, expected):
    assert reasons(move(Table.planned((2, 1)))) == expected


def test_a_straggler_is_beaten_by_its_backup():
    table = Table.planned((2, 1)).succeed("map-0/0").wait(60).succeed("map-1/1")
    assert reasons(table) == {"map-1/0": "Beaten"}


def test_lost_output_stops_the_tasks_that_read_it():
    table = Table.planned((1, 2)).run_until("reduce").fail("reduce-0/0", "OutputLost", lost="0")
    assert reasons(table) == {"reduce-1/0": "WentBack"}


def test_the_first_reason_stays_and_the_oldest_attempts_are_forgotten():
    attempts = [AttemptId(0, 1, task, 0) for task in range(5001)]
    packed = with_stops("", dict.fromkeys(attempts[:-1], StopReason.SUSPENDED))
    stops = unpack_stops(with_stops(packed, dict.fromkeys(attempts[-2:], StopReason.DELETED)))
    assert list(stops) == attempts[1:]
    assert [stops[attempt] for attempt in attempts[-2:]] == ["Suspended", "Deleted"]
