"""The timeline: what ran on each node, and when."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from podreduce.cli.dashboard.charts.clock import Clock, area
from podreduce.client.views.attempts import AttemptView, Outcome

_MOST_BARS = 600
_MOST_LANES = 48
_MOST_ROWS = 24
_MARK_PLACES = 60


class Bar(NamedTuple):
    """One attempt on the timeline."""

    attempt: AttemptView
    lane: int
    left: float
    width: float


class Lanes(NamedTuple):
    """One node's row of the timeline, with a bar for each attempt."""

    node: str
    depth: int
    bars: list[Bar]


class Load(NamedTuple):
    """One row of an aggregated timeline: how many attempts some nodes ran at once.

    Failures, retries and backups are marked on it.
    """

    nodes: list[str]
    areas: dict[str, str]  # by kind of task
    marks: list[tuple[AttemptView, float]]


class Timeline(NamedTuple):
    """The timeline's rows: `lanes` for a small job, or `loads` if there are too many bars."""

    lanes: Sequence[Lanes] = ()
    loads: Sequence[Load] = ()
    peak: float = 0  # of any load


def timeline(attempts: Sequence[AttemptView], clock: Clock) -> Timeline:
    by_node = defaultdict(list)
    for attempt in attempts:
        if attempt.outcome is not Outcome.WAITING:
            by_node[attempt.node or "unknown"].append(attempt)
    nodes = sorted(by_node, key=_naturally)

    if len(attempts) <= _MOST_BARS:
        lanes = [_lanes(node, by_node[node], clock) for node in nodes]
        if sum(each.depth for each in lanes) <= _MOST_LANES:
            return Timeline(lanes=lanes)
    if not nodes:
        return Timeline()

    per_row = math.ceil(len(nodes) / _MOST_ROWS)
    groups = [nodes[start : start + per_row] for start in range(0, len(nodes), per_row)]
    rows = [[attempt for node in group for attempt in by_node[node]] for group in groups]
    running = [_running_at_once(row, clock) for row in rows]
    peak = max(max(counts) for by_kind in running for counts in by_kind.values())
    loads = [
        Load(group, {kind: area(n, peak) for kind, n in by_kind.items()}, _marks(row, clock))
        for group, row, by_kind in zip(groups, rows, running, strict=True)
    ]
    return Timeline(loads=loads, peak=peak)


def _naturally(name: str) -> str:
    """A sort key that puts node2 before node10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _lanes(node: str, attempts: Sequence[AttemptView], clock: Clock) -> Lanes:
    free: list[int] = []
    busy: list[tuple[float, int]] = []
    bars = []
    for attempt in attempts:
        while busy and busy[0][0] <= attempt.started:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (attempt.until, lane))
        bars.append(
            Bar(attempt, lane, clock.share(attempt.started), attempt.seconds / clock.seconds)
        )
    return Lanes(node, len(free) + len(busy), bars)


def _running_at_once(attempts: Sequence[AttemptView], clock: Clock) -> dict[str, list[float]]:
    by_kind = defaultdict(list)
    for attempt in attempts:
        by_kind[attempt.kind or "other"].append((attempt, attempt.seconds / clock.slice_seconds))
    return {kind: clock.spread(amounts) for kind, amounts in by_kind.items()}


def _marks(attempts: Sequence[AttemptView], clock: Clock) -> list[tuple[AttemptView, float]]:
    """Where marks would be drawn on top of each other, only the most serious is kept."""
    unusual = [a for a in attempts if a.went_wrong or a.retry or a.backup]
    unusual.sort(key=lambda attempt: (attempt.went_wrong, attempt.backup))
    marks = [(a, clock.share(a.until if a.went_wrong else a.started)) for a in unusual]
    return list({int(share * _MARK_PLACES): (a, share) for a, share in marks}.values())
