"""How the attempts of one task agree on who calls the function for which records.

A claim is an empty file whose name says all, so one listing shows every claim. An attempt writes
its claim and then lists them, and withdraws if it finds another on the same records. Of two that
clash, at least the later sees the other, so no conditional PUT is needed. Only its own attempt
changes a claim. One that is not finished in time is ignored.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Self

from podreduce.common.urls import is_remote
from podreduce.workdir.access import Workdir

_LATENESS = 2  # an attempt gives back the rest of a block that has taken so many times its plan
_LONGEST_BLOCK_SECONDS = 600


class Pace(NamedTuple):
    """The times that suit one kind of store."""

    least_block: float
    poll: float

    @classmethod
    def of(cls, workdir: Workdir) -> Self:
        return cls(1, 0.25) if is_remote(workdir.scratch.folder) else cls(0.25, 0.05)

    def block_seconds(self, seconds_left: float, attempts: int) -> float:
        """Blocks shrink as the work runs out, so that all attempts end at about the same time."""
        return min(max(self.least_block, seconds_left / (4 * attempts)), _LONGEST_BLOCK_SECONDS)


class Claim(NamedTuple):
    """The records after `start`, up to `end`. They are counted from 1 for each function."""

    function: int  # its position among those of the task
    start: int
    end: int
    milliseconds: int  # that its calls should take; 0 once they are made and stored
    total: int  # the function's records. An owner does not know them, and gives 0.
    serial: int  # a later claim of an attempt replaces its earlier one with the same start
    state: str  # a digest of the job's variables, in which its calls are made
    uid: str
    sample: str = ""  # from an owner: where one call is, and a digest of its arguments

    @classmethod
    def named(cls, url: str) -> Self:
        *numbers, state, uid, sample = url.rpartition("/")[2].split(".")
        function, start, end, milliseconds, total, serial = map(int, numbers)
        return cls(function, start, end, milliseconds, total, serial, state, uid, sample)

    @property
    def is_owners(self) -> bool:
        return not self.total

    @property
    def seconds_allowed(self) -> float:
        return _LATENESS * self.milliseconds / 1000


def sample_of(position: int, arguments: bytes) -> str:
    return f"{position}-{arguments.hex()[:8]}"


def read_claims(workdir: Workdir, folder: str) -> Iterator[Claim]:
    for entry in workdir.store.list(folder):
        with suppress(ValueError):
            yield Claim.named(entry.url)


class Claims:
    """One attempt's view of the claims on one function's records."""

    def __init__(self, workdir: Workdir, folder: str, function: int) -> None:
        self.pace = Pace.of(workdir)
        self.others: list[Claim] = []  # those that hold, as of the last `refresh`
        self.grace = 0.0  # for a call that began in time, and for loading a model
        self._workdir, self._folder, self._function = workdir, folder, function
        self._serial = 0
        self._first_seen: dict[Claim, float] = {}

    def refresh(self) -> None:
        found = sorted(read_claims(self._workdir, self._folder), key=lambda claim: claim.serial)
        latest = {
            (claim.uid, claim.start): claim
            for claim in found
            if claim.function == self._function and claim.uid != self._workdir.uid
        }
        self.others = [claim for claim in latest.values() if not self._has_lapsed(claim)]

    def _has_lapsed(self, claim: Claim) -> bool:
        """It goes by this machine's clock alone."""
        if claim.is_owners or not claim.milliseconds:
            return False
        waited = time.monotonic() - self._first_seen.setdefault(claim, time.monotonic())
        return waited > claim.seconds_allowed + self.grace + 4 * self.pace.least_block

    @property
    def backups(self) -> list[Claim]:
        return [claim for claim in self.others if not claim.is_owners]

    @property
    def attempts(self) -> int:
        return 1 + len({claim.uid for claim in self.others})

    def new(self, start: int, end: int, seconds: float, total: int, state: bytes) -> Claim:
        self._serial += 1
        fields = start, end, round(seconds * 1000), total, self._serial
        return Claim(self._function, *fields, state.hex()[:8], self._workdir.uid)

    def url_of(self, claim: Claim) -> str:
        return f"{self._folder}/{'.'.join(map(str, claim))}"

    def try_to_take(self, claim: Claim, after: int) -> bool:
        """`after` is where the records begin that the attempt did not hold before."""
        self._workdir.store.put(self.url_of(claim), b"")
        self.refresh()
        rivals = self.backups if claim.is_owners else self.others
        if has_clashed := any(each.start < claim.end and after < each.end for each in rivals):
            self.withdraw(claim)
        return not has_clashed

    def withdraw(self, claim: Claim) -> None:
        self._workdir.store.delete([self.url_of(claim)])

    def gaps(self, start: int, end: int, claims: list[Claim]) -> list[range]:
        """The records between these that none of the claims holds, as ranges of their numbers."""
        gaps = []
        for claim in sorted(claims, key=lambda claim: claim.start):
            gaps.append(range(start + 1, min(claim.start, end) + 1))
            start = max(start, claim.end)
        return [gap for gap in (*gaps, range(start + 1, end + 1)) if gap]

    def wait(self, share: float = 1) -> None:
        self._workdir.progress.tick()
        time.sleep(share * self.pace.poll)
