"""How fast a job read, shuffled and wrote. An attempt's bytes are known once it has ended."""

from typing import NamedTuple

from podreduce.dashboard.charts.clock import Clock, area
from podreduce.views.job import JobView
from podreduce.workdir.tally import BuiltIn


class Rate(NamedTuple):
    name: str
    total: int  # bytes
    peak: float  # bytes a second
    area: str


def rates(job: JobView, clock: Clock) -> list[Rate]:
    positions = list(job.work_stages)
    reduces = [position for position, stage in job.work_stages.items() if stage.kind == "reduce"]
    flows: list[tuple[str, list[int], BuiltIn]] = [
        ("input", positions[:1], "input_bytes"),
        ("shuffle", reduces, "input_bytes"),
        ("output", positions[-1:], "output_bytes"),
    ]
    return [_rate(name, job, stages, quantity, clock) for name, stages, quantity in flows if stages]


def _rate(name: str, job: JobView, positions: list[int], quantity: BuiltIn, clock: Clock) -> Rate:
    amounts = [(a, a.count(quantity)) for position in positions for a in job.winners(position)]
    speeds = [amount / clock.slice_seconds for amount in clock.spread(amounts)]
    return Rate(name, sum(amount for _, amount in amounts), max(speeds), area(speeds, max(speeds)))
