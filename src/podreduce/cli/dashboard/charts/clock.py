"""The time axis that the charts share."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from podreduce.client.views.attempts import AttemptView

_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)
_LAST_TICK = 0.92  # leaves room for its label
_SHORTEST_SECONDS = 0.1
_INSTANT = 1e-6  # of a slice


class Clock(NamedTuple):
    """The time axis of a job's charts. It leaves out the pauses before each resume."""

    start: float
    seconds: float
    slices: int = 200
    pauses: Sequence[tuple[float, float]] = ()  # from when, and until when

    @classmethod
    def covering(cls, attempts: Sequence[AttemptView]) -> "Clock":
        """The axis that spans these attempts, which must be in order of start."""
        start = end = attempts[0].started if attempts else 0
        pauses = []
        for attempt in attempts:
            if attempt.follows_a_pause and attempt.started > end:
                pauses.append((end, attempt.started))
            end = max(end, attempt.until)
        seconds = end - start - sum(until - since for since, until in pauses)
        return cls(start, max(seconds, _SHORTEST_SECONDS), pauses=pauses)

    @property
    def slice_seconds(self) -> float:
        return self.seconds / self.slices

    def share(self, moment: float) -> float:
        paused = sum(min(moment, until) - since for since, until in self.pauses if moment > since)
        return min(1, (moment - self.start - paused) / self.seconds)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        least = self.seconds / most
        step = next((s for s in _TICK_SECONDS if s >= least), math.ceil(least / 3600) * 3600)
        offsets = (n * step for n in range(math.ceil(_LAST_TICK * self.seconds / step)))
        return [(offset / self.seconds, _label(offset)) for offset in offsets]

    def spread(self, amounts: Iterable[tuple[AttemptView, float]]) -> list[float]:
        """How much falls in each slice, when each amount is spread evenly over its attempt."""
        ends, changes = [0.0] * self.slices, [0.0] * self.slices
        for attempt, amount in amounts:
            left = min(self.share(attempt.started) * self.slices, self.slices - _INSTANT)
            right = min(self.share(attempt.until) * self.slices, self.slices - _INSTANT)
            first, last = int(left), int(right)
            if last <= first:
                ends[first] += amount
                continue
            density = amount / (right - left)
            ends[first] += density * (first + 1 - left)
            ends[last] += density * (right - last)
            changes[first + 1] += density
            changes[last] -= density
        return [max(0, end + whole) for end, whole in zip(ends, accumulate(changes), strict=True)]


def area(values: Sequence[float], top: float) -> str:
    """An SVG path of steps, in a box that is 100 high and as wide as there are values."""
    path, level = ["M0 100"], 100
    for position, value in enumerate(values):
        height = 100 - math.ceil(round(100 * value / top, 3)) if top else 100
        if height != level:
            path.append(f"H{position}V{height}")
            level = height
    return "".join(path) + f"H{len(values)}V100Z"


def _label(offset: float) -> str:
    minutes, seconds = divmod(round(offset, 1), 60)
    parts = zip((*divmod(minutes, 60), seconds), "hms", strict=True)
    return "".join(f"{count:g}{unit}" for count, unit in parts if count) or "0"
