"""An event loop in simulated time: where a real one would block, this one moves its clock on."""

import asyncio
import selectors
from datetime import UTC, datetime

_START = 1_000_000_000  # in seconds since 1970
_MOST_STEPS = 100_000


class Clock(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now = 0.0
        self.trace = []
        self._steps = 0
        self._error = None
        selector = selectors.SelectSelector()
        selector.select = self._skip
        super().__init__(selector)

    def time(self):
        return self.now

    def wall_time(self):
        return _START + self.now

    def timestamp(self):
        return datetime.fromtimestamp(int(self.wall_time()), UTC).isoformat()

    def log(self, *words):
        self.trace.append((self.now, words))

    def spawn(self, coroutine):
        task = self.create_task(coroutine)
        task.add_done_callback(lambda _: task.cancelled() or task.result())
        return task

    def fail(self, error):
        """Ends the run with `error`, even from code whose caller would catch it."""
        self._error = self._error or error

    def call_exception_handler(self, context):
        self.fail(context.get("exception") or RuntimeError(context["message"]))

    def _skip(self, seconds):
        self._steps += 1
        if self._steps == _MOST_STEPS:
            self.fail(AssertionError("the job ends: it never comes to rest"))
        if error := self._error:
            self._error = None  # the loop must run once more, to cancel its tasks
            raise error
        self.now += seconds
        return []
