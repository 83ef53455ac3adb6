"""Estimating a running job's throughput and the time that it has left."""

import time
from collections.abc import Callable

from podreduce.client.display import wording
from podreduce.client.display.wording import PhaseBar
from podreduce.client.views import units
from podreduce.client.views.live import NOT_LIVE, Live
from podreduce.scheduler import format_duration
from podreduce.spec.status import JobStatus
from podreduce.workdir.stages import stage_number

_PHASES = {"map": "Mapping", "merge": "Merging", "reduce": "Reducing"}


class RateEstimator:
    """Estimates the current phase's rate and time left, from the statuses seen so far."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._phase: str | None = None
        self._origin = (0.0, 0, 0)  # when, tasks done, bytes read

    def bars(self, status: JobStatus, live: Live = NOT_LIVE) -> list[PhaseBar]:
        """Running tasks tell the pace by record. Short ones end before they can."""

        def paced(bar: PhaseBar) -> PhaseBar:
            by_task = self._of(bar, status)
            return bar._replace(pace=str(live.records or by_task), running=live.tasks)

        return [paced(b) if _PHASES[b.kind] == status.phase else b for b in wording.bars(status)]

    def _of(self, bar: PhaseBar, status: JobStatus) -> str:
        now = self._clock()
        suffix = f"{bar.kind}.input_bytes"
        read = sum(count for name, count in status.counters.items() if name.endswith(suffix))
        if status.phase != self._phase or bar.done < self._origin[1]:
            self._phase, self._origin = status.phase, (now, bar.done, read)
            work, began = status.checkpoint.work, status.start_time
            # The first maps began with the job, so their rate is known without watching.
            if (
                began
                and work
                and work.number == stage_number(0, "map")
                and not status.checkpoint.epoch
            ):
                self._origin = (began.timestamp(), work.reused, 0)
        since, done_before, read_before = self._origin
        if bar.done in (done_before, bar.total) or now <= since:
            return ""
        left = (bar.total - bar.done) * (now - since) / (bar.done - done_before)
        rate = (read - read_before) / (now - since)
        return (f"{units.size(rate)}/s, " if rate > 0 else "") + f"{format_duration(left)} left"
