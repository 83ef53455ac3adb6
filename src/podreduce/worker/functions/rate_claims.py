"""Sharing `per_second` among the attempts that are making calls right now.

Each of them keeps a claim in the store: a file whose size says into how many equal shares it
divides the rate. It renews that file and lists the others' again and again, and claims one share
for each claim that it finds. So a backup gets a share, and a task that has ended, or whose pod has
not started, has none.

An attempt slows down before it lowers its claim. It speeds up only if a listing made after its
claim shows that all claims add up to at most one. Of two that claim at once, at least one sees the
other, so the shares in use never add up to more. A claim is a lease: its holder stops calling if it
cannot renew it, well before the others delete it. No two machines' clocks are compared for that.
"""

import os
import threading
from contextlib import suppress
from fractions import Fraction
from time import monotonic
from typing import NamedTuple

from podreduce.common.urls import is_remote
from podreduce.errors import JobError, StoreError
from podreduce.storage import Store

_STAMP_BYTES = 16  # random, so that each renewal changes the ETag
# Requests to S3 cost money, so renewals are rarer among many attempts, and while none changes.
_FEW_ATTEMPTS = 8
_PAUSE_PER_QUIET_SECOND = 0.05


class _Timing(NamedTuple):
    """The seconds between renewals, at least and at most, and those after which a claim expires."""

    shortest: float
    longest: float
    lease: float


_ON_A_DISK, _ON_S3 = _Timing(0.05, 0.2, 2), _Timing(0.1, 4, 20)


class Share(NamedTuple):
    """One of `among` equal shares of a rate. `rank` staggers the calls of different attempts."""

    rank: int
    among: int


class RateClaim:
    """One attempt's claim on the job's rate. Only one thread may renew or release it."""

    def __init__(self, store: Store, folder: str, uid: str) -> None:
        self._store, self._folder, self._uid = store, folder, uid
        self._timing = _ON_S3 if is_remote(folder) else _ON_A_DISK
        self._url: str | None = None
        self._among = 1
        self._share: Share | None = None
        self._valid_until = self._quiet_since = 0.0
        self._first_seen: dict[tuple[str, str], float] = {}  # by the URL and ETag of others' claims

    @property
    def share(self) -> Share | None:
        """What the attempt may use now."""
        return self._share if monotonic() < self._valid_until else None

    def renew(self) -> float:
        """Returns the seconds after which it should be renewed again."""
        if monotonic() >= self._valid_until:
            self.release()  # others may be about to delete a claim of that name
        if self._url is None:
            self._url = f"{self._folder}/{self._uid}.{os.urandom(4).hex()}"
            self._among, self._quiet_since = len(self._others()) + 1, monotonic()
        began = monotonic()
        self._store.put(self._url, os.urandom(_STAMP_BYTES) + bytes(self._among))
        others = self._others()
        claimed, self._among = self._among, len(others) + 1
        rank = sum(url < self._url for url in others)
        is_free = sum(Fraction(1, among) for among in (claimed, *others.values())) <= 1
        if is_free:
            self._share = Share(rank, max(claimed, self._among))
        elif self._share:
            self._share = Share(rank, max(self._share.among, self._among))
        self._valid_until = began + self._timing.lease / 2
        if claimed != self._among or not is_free:
            self._quiet_since = began
        return self._pause() if claimed == self._among else 0

    def _pause(self) -> float:
        least = self._timing.shortest * max(1, self._among / _FEW_ATTEMPTS)
        quiet = (monotonic() - self._quiet_since) * _PAUSE_PER_QUIET_SECOND
        return min(max(least, quiet), self._timing.longest)

    def release(self) -> None:
        url, self._url, self._share = self._url, None, None
        if url:
            self._store.delete([url])

    def _others(self) -> dict[str, int]:
        """Into how many shares each of the other claims divides the rate. Deletes expired ones."""
        asked = monotonic()
        entries = [entry for entry in self._store.list(self._folder) if entry.url != self._url]
        versions, now = [(entry.url, entry.etag) for entry in entries], monotonic()
        self._first_seen = {each: self._first_seen.get(each, now) for each in versions}
        oldest = asked - self._timing.lease
        if expired := [url for (url, _), seen in self._first_seen.items() if seen < oldest]:
            self._store.delete(expired)
        return {e.url: max(1, e.size - _STAMP_BYTES) for e in entries if e.url not in expired}


class ClaimKeeper:
    """Renews a claim in a thread, from the first time that its share is asked for."""

    def __init__(self, claim: RateClaim) -> None:
        self._claim = claim
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._is_unwanted = threading.Event()
        self._is_closed = False
        self._error: Exception | None = None

    def share(self) -> Share | None:
        with self._lock:
            if self._error:
                # As any other error, it would be blamed on a record.
                raise StoreError(f"per_second could not be shared with other tasks: {self._error}")
            if self._thread is None and not self._is_closed:
                self._is_unwanted.clear()
                self._thread = threading.Thread(target=self._keep, name="rate", daemon=True)
                self._thread.start()
            return self._claim.share

    def release(self) -> None:
        """Leaves the share to other attempts, until it is asked for again."""
        with self._lock:
            if self._thread:
                self._is_unwanted.set()
                self._thread.join()
                self._thread = None

    def close(self) -> None:
        self._is_closed = True
        self.release()

    def _keep(self) -> None:
        try:
            while not self._is_unwanted.wait(self._claim.renew()):
                pass
        except Exception as error:
            self._error = error
        else:
            with suppress(StoreError, JobError):  # the claim then expires
                self._claim.release()
