"""Simulated time. A process is a generator that yields how long it sleeps."""

import heapq
from itertools import count


class Clock:
    def __init__(self):
        self.now = 0.0
        self.trace = []
        self._queue = []
        self._order = count()

    def spawn(self, process, delay=0.0):
        self._wake_at(self.now + delay, process)

    def at(self, moment, action, *arguments):
        def once():
            action(*arguments)
            yield from ()

        self._wake_at(max(moment, self.now), once())

    def after(self, delay, action, *arguments):
        self.at(self.now + delay, action, *arguments)

    def log(self, *words):
        self.trace.append((self.now, words))

    def run(self, most_steps):
        """True if everything came to rest."""
        for _ in range(most_steps):
            if not self._queue:
                return True
            self.now, _, process = heapq.heappop(self._queue)
            if (delay := next(process, None)) is not None:
                self.spawn(process, delay)
        return False

    def _wake_at(self, moment, process):
        heapq.heappush(self._queue, (moment, next(self._order), process))
