from datetime import UTC, datetime

from podreduce.client.display.plain import PlainDisplay
from podreduce.client.display.rates import RateEstimator
from podreduce.spec.status import JobStatus


def status_of(phase, maps="0/10", reduces="0/4", **fields):
    tasks = {
        kind: dict(zip(("done", "total"), text.split("/"), strict=True))
        for kind, text in (("map", maps), ("reduce", reduces))
    }
    return JobStatus(phase=phase, maps=maps, reduces=reduces, tasks=tasks, **fields)


def test_the_first_maps_have_a_pace_at_first_sight():
    status = status_of(
        "Mapping",
        maps="2/10",
        counters={"map.input_bytes": 40_000_000},
        start_time=datetime.fromtimestamp(100, UTC),
        checkpoint={"version": 2, "stage": 1, "work": {"number": 1, "kind": "map", "tasks": 10}},
    )
    bars = RateEstimator(lambda: 120).bars(status)
    assert list(map(str, bars)) == ["map 2/10 (2 MB/s, 1m20s left)", "reduce 0/4"]


def test_a_later_phase_is_timed_from_when_it_was_first_seen():
    pace = RateEstimator(iter([500, 510]).__next__)
    assert pace.bars(status_of("Reducing", "10/10", "1/4"))[1].pace == ""
    assert pace.bars(status_of("Reducing", "10/10", "2/4"))[1].pace == "20s left"


def test_plain_lines_are_few_and_say_each_thing_once(capsys):
    now = 0
    progress = PlainDisplay("job", lambda: now)
    for now in range(8):
        progress.update(status_of("Mapping", f"{now}/10", message="Waiting: quota"))
    progress.update(status_of("Reducing", "10/10"))
    assert capsys.readouterr().err.splitlines() == [
        "Waiting: quota",
        "job: Mapping, map 0/10, reduce 0/4",
        "job: Mapping, map 5/10 (5s left), reduce 0/4",
        "job: Reducing, map 10/10, reduce 0/4",
    ]


def test_only_the_end_of_a_long_log_is_shown(capsys):
    PlainDisplay("job").log("map-1", "".join(f"{number}\n" for number in range(100)))
    lines = capsys.readouterr().err.splitlines()
    assert (lines[:2], lines[-1]) == (["map-1| (80 earlier lines)", "map-1| 80"], "map-1| 99")
