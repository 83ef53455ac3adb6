"""A running job on standard error: bars on a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from podreduce.cli import wording
from podreduce.cli.terminal import say
from podreduce.cli.wording import Bar
from podreduce.schedule.summary import format_duration
from podreduce.spec.status import JobStatus

_LINE_SECONDS = 5  # between plain lines within one phase
_LOG_LINES = 20
_PHASES = {"map": "Mapping", "reduce": "Reducing"}


class Pace:
    """The rate and time left of the phase under way, from what has been seen of it."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._phase: str | None = None
        self._origin = (0.0, 0, 0)  # when, tasks done, bytes read

    def bars(self, status: JobStatus) -> list[Bar]:
        return [
            bar._replace(pace=self._of(bar, status)) if _PHASES[bar.kind] == status.phase else bar
            for bar in wording.bars(status)
        ]

    def _of(self, bar: Bar, status: JobStatus) -> str:
        now = self._clock()
        suffix = f"{bar.kind}.input_bytes"
        read = sum(count for name, count in status.counters.items() if name.endswith(suffix))
        if status.phase != self._phase or bar.done < self._origin[1]:
            self._phase, self._origin = status.phase, (now, bar.done, read)
            checkpoint = status.checkpoint
            if status.start_time and checkpoint.stage == 1 and checkpoint.epoch == 0:
                self._origin = (status.start_time.timestamp(), 0, 0)  # no need to have watched
        since, done_before, read_before = self._origin
        if bar.done in (done_before, bar.total) or now <= since:
            return ""
        left = (bar.total - bar.done) * (now - since) / (bar.done - done_before)
        rate = (read - read_before) / (now - since)
        return (f"{wording.size(rate)}/s, " if rate > 0 else "") + f"{format_duration(left)} left"


class Progress:
    """Plain lines, as a log file wants them. `status` is the latest one."""

    def __init__(self, name: str, clock: Callable[[], float] = time.time) -> None:
        self.name = name
        self.status = JobStatus()
        self._clock = clock
        self._pace = Pace(clock)
        self._told: set[object] = set()
        self._drawn: tuple[str | None, str, float] = (None, "", 0)  # phase, counts, when

    def update(self, status: JobStatus) -> None:
        self.status = status
        if status.ended:
            return
        for failure in status.failures:
            self._tell_once((failure.task, failure.message), wording.failure_line(failure))
        if not status.message.startswith("Retrying"):
            self._tell_once(status.message, status.message)
        self._draw(self._pace.bars(status))

    def log(self, task: str, text: str) -> None:
        """The end of what an attempt printed. A retry that prints the same adds nothing."""
        lines = text.splitlines()
        if len(lines) > _LOG_LINES:
            lines[:-_LOG_LINES] = [f"({wording.counted(len(lines) - _LOG_LINES, 'earlier line')})"]
        shown = "\n".join(f"{task}| {line}" for line in lines)
        self._tell_once(hash(shown), shown)

    def tell(self, text: str) -> None:
        say(text)

    def _tell_once(self, subject: object, text: str) -> None:
        if text and subject not in self._told:
            self._told.add(subject)
            self.tell(text)

    def _draw(self, bars: list[Bar]) -> None:
        status, now = self.status, self._clock()
        phase, counts, when = self._drawn
        is_due = counts != status.maps + status.reduces and now - when >= _LINE_SECONDS
        if status.phase not in (None, "Pending", "Planning") and (status.phase != phase or is_due):
            self._drawn = (status.phase, status.maps + status.reduces, now)
            self.tell(", ".join([f"{self.name}: {status.phase}", *map(str, bars)]))


@contextmanager
def showing_progress(name: str) -> Iterator[Progress]:
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        from podreduce.cli.bars import LiveProgress

        with LiveProgress(name) as progress:
            yield progress
    else:
        yield Progress(name)
