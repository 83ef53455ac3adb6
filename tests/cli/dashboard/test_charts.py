from itertools import pairwise

import pytest

from podreduce.cli.dashboard import charts
from podreduce.client.views.attempts import reconstruct_attempts
from podreduce.client.views.job import JobView
from podreduce.spec.protocol import Failure
from tests.support.dashboard import START, choices, record, status


def job_of(records, job_status=None):
    job_status = job_status or status()
    attempts = reconstruct_attempts(records, None, job_status, START)
    return JobView(name="job", output="out", status=job_status, attempts=attempts, read_log=str)


def rates_of(job):
    rates = charts.rates(job, charts.Clock.covering(job.attempts))
    return {rate.name: (rate.total, round(rate.peak)) for rate in rates}


def test_rates_count_each_task_once_and_add_up_those_that_overlap():
    job = job_of(
        [
            record("map", 0, 0, 10, read=1000, wrote=7),
            record("map", 0, 0, 10, read=1000, attempt=1, backup=True),
            record("map", 1, 0, 1, read=5000, failure=Failure("UserError", "")),
            record("map", 1, 5, 10, read=1000, attempt=1),
            record("reduce", 0, 10, 20, read=400, wrote=50),
        ]
    )
    assert rates_of(job) == {"input": (2000, 300), "shuffle": (400, 40), "output": (50, 5)}


def test_input_is_the_first_steps_and_output_the_last_steps():
    records = [
        record("map", 0, 0, 1, read=10, wrote=9),
        record("reduce", 0, 1, 2, read=8, wrote=7),
        record("map", 0, 2, 3, read=6, wrote=5, label="step2", stage=7),
    ]
    job = job_of(records + choices(steps := [(1, 1), (1, 0)]), status(steps=steps))
    assert rates_of(job) == {"input": (10, 10), "shuffle": (8, 8), "output": (5, 5)}


@pytest.mark.parametrize(("started", "until"), [(0, 7), (1.234, 1.235), (7, 7), (3, 2), (2.1, 6.9)])
def test_spreading_over_time_loses_nothing(started, until):
    [attempt] = job_of([record("map", 0, started, until)]).attempts
    assert sum(charts.Clock(START, 7).spread([(attempt, 1000)])) == pytest.approx(1000)


@pytest.mark.parametrize(
    ("seconds", "labels"),
    [(0.35, "0 0.1s 0.2s 0.3s"), (100, "0 30s 1m 1m30s"), (86400, "0 6h 12h 18h")],
)
def test_ticks_fall_on_round_times(seconds, labels):
    assert [label for _, label in charts.Clock(0, seconds).ticks(4)] == labels.split()


def test_bars_of_one_node_never_overlap_and_use_few_lanes():
    job = job_of([record("map", n, n, n + 2.5, node=f"node{n // 9 * 8 + 2}") for n in range(12)])
    rows = charts.timeline(job.attempts, charts.Clock.covering(job.attempts)).lanes
    assert [(row.node, row.depth) for row in rows] == [("node2", 3), ("node10", 3)]
    for lane in range(3):
        in_lane = [bar.attempt for bar in rows[0].bars if bar.lane == lane]
        assert all(earlier.until <= later.started for earlier, later in pairwise(in_lane))


def test_a_crowded_timeline_shows_load_and_keeps_the_failure():
    records = [record("map", n, n // 10, n // 10 + 1) for n in range(1000)]
    job = job_of([*records, record("map", 1000, 3, 3, failure=Failure("UserError", ""))])
    chart = charts.timeline(job.attempts, charts.Clock.covering(job.attempts))
    assert chart.peak == pytest.approx(10)
    assert [attempt.task for attempt, _ in chart.loads[0].marks] == ["map-1000"]


def test_one_large_partition_stands_out_among_thousands():
    sizes = dict.fromkeys(range(4000), 100) | {1234: 900}
    records = [record("reduce", index, 0, 1, read=size) for index, size in sizes.items()]
    [chart] = charts.partitions(job_of(records, status(steps=[(1, 5000)])))
    assert (chart.median, chart.largest.task, chart.largest.size) == (100, "reduce-1234", 900)
    assert [column.task for column in chart.columns if column.is_skewed] == ["reduce-1234"]
    assert len(chart.columns) <= 128
    assert chart.columns[-1].size is None


def test_progress_comes_from_the_checkpoint_and_counts_a_backed_up_task_once():
    records = [
        record("reduce", 2, 0, 0, ended=False),
        record("reduce", 2, 0, 0, ended=False, attempt=1, backup=True),
    ]
    steps = [(3, 4), (4, 0)]
    job = job_of(records + choices(steps), status("Reducing", steps=steps, stage=5, done="0-1"))
    assert [(p.done, p.running, p.tasks) for p in job.latest_stages] == [
        (3, 0, 3),
        (2, 1, 4),
        (0, 0, 4),
    ]
