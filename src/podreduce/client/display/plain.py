"""A running job on standard error, as plain lines."""

import time
from collections.abc import Callable

from podreduce.client.display import wording
from podreduce.client.display.rates import RateEstimator
from podreduce.client.display.terminal import say
from podreduce.client.display.wording import PhaseBar
from podreduce.spec.status import JobStatus

_LINE_SECONDS = 5  # between plain lines within one phase
_LOG_LINES = 20


class PlainDisplay:
    """A display that prints progress as plain lines, for a log file. The others extend it.

    `status` is the latest status that it was given.
    """

    def __init__(self, name: str, clock: Callable[[], float] = time.time) -> None:
        self.name = name
        self.status = JobStatus()
        self._clock = clock
        self._rates = RateEstimator(clock)
        self._told: set[object] = set()
        self._drawn: tuple[str | None, str, float] = (None, "", 0)  # phase, counts, when

    def update(self, status: JobStatus) -> None:
        self._note(status)
        if status.ended:
            return
        self._tell_once(status.reuse, status.reuse)
        for failure in status.current_failures:
            self._tell_once((failure.task, failure.message), wording.failure_line(failure))
        if status.holdup != "Retrying":  # that message repeats the latest failure
            self._tell_once(status.message, status.message)
        self._draw(self._rates.bars(status))

    def log(self, task: str, text: str) -> None:
        """Prints the end of an attempt's log, unless an earlier attempt printed the same."""
        lines = text.splitlines()
        if len(lines) > _LOG_LINES:
            lines[:-_LOG_LINES] = [f"({wording.counted(len(lines) - _LOG_LINES, 'earlier line')})"]
        shown = "\n".join(f"{task}| {line}" for line in lines)
        self._tell_once(hash(shown), shown)

    def tell(self, text: str) -> None:
        say(text)

    def _note(self, status: JobStatus) -> None:
        """Keeps the status, and tells what may cost the user money, even if the job has ended."""
        self.status = status
        for repeat in status.repeats:
            self._tell_once(repeat, repeat)

    def _tell_once(self, subject: object, text: str) -> None:
        if text and subject not in self._told:
            self._told.add(subject)
            self.tell(text)

    def _draw(self, bars: list[PhaseBar]) -> None:
        status, now = self.status, self._clock()
        phase, drawn_counts, when = self._drawn
        counts = status.maps + status.merges + status.reduces
        is_due = counts != drawn_counts and now - when >= _LINE_SECONDS
        activity = wording.activity(status)
        if status.phase not in (None, "Pending", "Planning") and (activity != phase or is_due):
            self._drawn = (activity, counts, now)
            self.tell(", ".join([f"{self.name}: {activity}", *map(str, bars)]))


class QuietDisplay(PlainDisplay):
    """A display that shows no progress, for a program whose output is not a terminal."""

    def update(self, status: JobStatus) -> None:
        self._note(status)
