"""An expiring lease on an output folder, so that one commit at a time changes it.

It needs only a listing that shows what was written before: no conditional PUT, no shared clock.
Each contender writes a lease and then lists, so of two at least one sees the other and gives way.
"""

import os
import random
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from podreduce.errors import JobError
from podreduce.io.formats.names import LEASE_PREFIX
from podreduce.io.outputs.folder import list_leases
from podreduce.storage import Entry, Store, StoreError, Unavailable
from podreduce.storage.documents import Document, save

# A lease that others see unchanged for this long is dead. Its holder stops sending requests
# after half of it, which leaves the other half for those on their way.
LEASE_SECONDS = 20.0
RENEWAL_SECONDS = 2.5


class _LeaseRecord(Document, frozen=True, kw_only=True):
    job: str
    renewal: str  # changes the ETag


@contextmanager
def leases_on(
    store: Store, folders: Iterable[str], job: str, uid: str
) -> Iterator[dict[str, "Lease"]]:
    """Holds a lease on each folder, taken in order of name so that two commits cannot deadlock."""
    name = f"{uid}-{os.urandom(8).hex()}"
    leases = {folder: Lease(store, folder, job, name) for folder in sorted(folders)}
    # Wait before taking any, so that nobody is blocked and all dead leases expire together.
    while len(leases) > 1 and sum(lease.is_held_by_others() for lease in leases.values()):
        _pause()
    with ExitStack() as stack:
        for position, (folder, lease) in enumerate(leases.items()):
            if position and store.stat(lease.url):  # it would wait for itself
                raise JobError("InvalidSpec", f"{folder} is another name for one of the outputs.")
            stack.enter_context(lease)
        yield leases


def own_leases(store: Store, folder: str, uid: str) -> list[str]:
    """The URLs of the leases that attempts of that job hold there, or have left."""
    own = f"{folder}/{LEASE_PREFIX}{uid}-"
    return [lease.url for lease in list_leases(store, folder) if lease.url.startswith(own)]


def _pause() -> None:
    time.sleep(random.SystemRandom().uniform(0, LEASE_SECONDS / 40))


class Lease:
    """A lease on one folder. Entering waits for it, and a thread renews it until the exit."""

    def __init__(self, store: Store, folder: str, job: str, name: str) -> None:
        self._store = store
        self._folder = folder
        self._job = job
        self.url = f"{folder}/{LEASE_PREFIX}{name}"
        self._dead: set[Entry] = set()
        self._first_seen: dict[Entry, float] = {}
        self._valid_until = 0.0
        self._has_changed_output = False
        self._released = threading.Event()
        self._renewer: threading.Thread | None = None

    def __enter__(self) -> Self:
        while True:
            while self.is_held_by_others():
                _pause()
            self._valid_until = self._write()
            self._start_renewing()  # listing a large output can outlast the lease
            try:
                if not self._other_leases():
                    return self
            except BaseException:
                self._stop_renewing()
                raise
            self._stop_renewing()
            self._store.delete([self.url])
            _pause()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._stop_renewing()
        if kind is None:
            self._store.delete([*{entry.url for entry in self._dead}, self.url])
        elif not self._has_changed_output and not issubclass(kind, Unavailable):
            with suppress(StoreError, JobError):  # the first error is the one to report
                self._store.delete([self.url])

    @property
    def follows_a_dead_lease(self) -> bool:
        return bool(self._dead)

    def is_held_by_others(self) -> bool:
        asked = time.monotonic()
        others = self._other_leases()
        for other in others:
            if asked - self._first_seen.setdefault(other, time.monotonic()) > LEASE_SECONDS:
                self._dead.add(other)
        return not others <= self._dead

    def check(self) -> None:
        """Raises if the lease has expired, which is final. Call it before every request."""
        if time.monotonic() > self._valid_until:
            raise Unavailable(f"the lease on {self._folder} could not be renewed in time")

    def begin_changes(self) -> None:
        """From now on a failure leaves the lease behind, as the mark of an unfinished commit."""
        self._has_changed_output = True

    def _write(self) -> float:
        """Gives the time until which that write can be trusted."""
        sent = time.monotonic()
        save(self._store, self.url, _LeaseRecord(job=self._job, renewal=os.urandom(8).hex()))
        return sent + LEASE_SECONDS / 2

    def _start_renewing(self) -> None:
        self._released.clear()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self._renewer.start()

    def _stop_renewing(self) -> None:
        self._released.set()
        if self._renewer:
            self._renewer.join()

    def _keep_renewing(self) -> None:
        with suppress(StoreError, JobError):  # `check` will tell
            while not self._released.wait(RENEWAL_SECONDS):
                self.check()
                renewed_until = self._write()
                self.check()
                self._valid_until = renewed_until

    def _other_leases(self) -> set[Entry]:
        leases = list_leases(self._store, self._folder)
        return {lease for lease in leases if lease.url != self.url} - self._dead
