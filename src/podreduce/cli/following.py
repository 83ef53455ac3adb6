"""`podreduce logs --follow`: polling the logs, and printing each new line after its task's name."""

import time
from collections import defaultdict

from podreduce.cli.attempts import matching
from podreduce.cli.targets import Target
from podreduce.client.display.terminal import say, show
from podreduce.client.views.attempts import AttemptView
from podreduce.client.views.job import START_LEFT_OUT
from podreduce.common.concurrency import overlapped
from podreduce.common.messages import without_colours
from podreduce.workdir.logs import since

_POLL_SECONDS = 1


def follow_logs(job: Target, task: str | None, number: int | None, only_failed: bool) -> None:
    printers: dict[str, _Printer] = defaultdict(_Printer)  # by the attempt's UID
    note = ""
    while True:
        view = job.view()
        if note != (note := view.note) and note:
            say(f"Warning: {note}")
        attempts = [
            attempt
            for attempt in view.attempts
            if task in (None, attempt.task)
            and number in (None, attempt.number)
            and (attempt.went_wrong or not only_failed)
            and attempt.may_have_a_log
            and not printers[attempt.uid].is_done
        ]
        for attempt, log in zip(attempts, overlapped(view.read_log, attempts), strict=True):
            printers[attempt.uid].show_new(attempt, log)
        if view.status.ended:
            matching(view, task, number)  # raises if there was no such task
            return
        time.sleep(_POLL_SECONDS)
        job.refresh()


class _Printer:
    def __init__(self) -> None:
        self.is_done = False
        self._offset = 0
        self._unfinished = ""  # the start of a line
        self._last_line = ""

    def show_new(self, attempt: AttemptView, log: str) -> None:
        if log.startswith(START_LEFT_OUT):  # the end of a killed pod's log, at an unknown offset
            new = log.rpartition(f"\n{self._last_line}\n")[2]
        else:
            new, self._offset = since(log, self._offset)
        # An empty log may be one that has just moved, as a local run's does when it succeeds.
        self.is_done = not attempt.is_live and (bool(log) or attempt.went_wrong)
        *lines, self._unfinished = (self._unfinished + new).split("\n")
        if self.is_done:
            cause = str(attempt.failure or "")
            lines += filter(None, [self._unfinished, "" if cause in log else cause])
        which = attempt.caption if attempt.is_sharing else attempt.number
        name = attempt.task + (f"/{which}" if which else "")
        if lines:
            self._last_line = lines[-1]
            show("\n".join(f"{name}| {without_colours(line)}" for line in lines))
