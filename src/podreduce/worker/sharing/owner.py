"""The side of a task's own attempt: offering its calls, and waiting for those that others make."""

import math
import random
import threading
from time import monotonic, sleep

from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import FunctionCounters
from podreduce.worker.journal.journal import Journal
from podreduce.worker.journal.outbox import upload_seconds
from podreduce.worker.sharing.claims import Claim, Claims, Pace, sample_of
from podreduce.worker.sharing.estimates import CallTimes, RecordCount

_POD_START_SECONDS, _PROCESS_START_SECONDS = 3.0, 0.3
_GAIN = 2  # each attempt must get work for so many times as long as it takes to start
_GROWTH = 4  # of the number of attempts, in each wave that the master starts
_BLOCKS_BETWEEN_LOOKS = 4  # of the least length. The owner renews its offer that often.
_SLOW_JOURNAL_SECONDS = 1


class Owner:
    """Decides before each call whether this attempt is to make it.

    `start_seconds` is what a backup would spend on loading the job and on its earlier functions.
    """

    def __init__(
        self,
        workdir: Workdir,
        journal: Journal,
        claims: Claims,
        counters: FunctionCounters,
        count: RecordCount,
        start_seconds: float,
    ) -> None:
        self._workdir, self._progress, self._journal = workdir, workdir.progress, journal
        self._claims, self._counters, self._count = claims, counters, count
        launch = _POD_START_SECONDS if workdir.assignment.namespace else _PROCESS_START_SECONDS
        self._start_seconds = start_seconds + launch
        self._base = self._progress.records
        self._times = CallTimes()
        self._last_called = 0
        self._arguments = b""  # a digest of those of the call that is next
        self._is_sharing = False
        self._claim: Claim | None = None
        self._due = 0.0  # when to think again, even within the claim
        self._awaited: set[Claim] = set()  # finished ones whose calls it has fetched

    def join_earlier_backups(self) -> None:
        """For a retry, since the backups of the attempt before it may still be at work."""
        self._claims.refresh()
        self._is_sharing = bool(self._claims.backups)

    @property
    def _position(self) -> int:
        return self._progress.records - self._base

    def called(self, seconds: float, records: int, size: int) -> None:
        is_next = self._position - records == self._last_called > 0 and not self._is_sharing
        self._times.add(seconds, records, size, is_next)
        self._last_called = self._position

    def stop_offering(self) -> None:
        self._progress.offering[0] = 0

    def should_look_again(self, arguments: bytes) -> bool:
        """Whether another attempt may have stored the next call by now. It may wait for that."""
        self._arguments = arguments
        is_due = monotonic() >= self._due
        if not self._is_sharing:
            if not is_due or self._times.calls < 2:
                return False
            self._due = monotonic() + self._claims.pace.poll
            self._is_sharing = self._wants_backups()
        elif not is_due and self._claim and self._position <= self._claim.end:
            return False
        return self._is_sharing and self._take_turn()

    def _take_turn(self) -> bool:
        claims, position = self._claims, self._position
        claims.grace = 2 * self._times.longest
        holder = self._holder_of(position)
        if not (holder and holder in self._awaited):
            claims.refresh()
            holder = self._holder_of(position)
        self._offer()
        if holder is None:
            if not (has_claimed := self._claim_from(position)):
                claims.wait(random.SystemRandom().random())
            return not has_claimed
        if holder.milliseconds:
            claims.wait()
            return True
        # What a finished block's journal lacks, its backup could not give.
        is_new = holder not in self._awaited
        self._awaited = {each for each in claims.backups if not each.milliseconds}
        return is_new

    def _holder_of(self, position: int) -> Claim | None:
        holders = (each for each in self._claims.backups if each.start < position <= each.end)
        return min(holders, key=lambda claim: claim.milliseconds, default=None)

    def _claim_from(self, position: int) -> bool:
        """The owner has one claim, from the first record. It may end earlier than the last one."""
        claims, pace = self._claims, self._claims.pace
        planned = pace.block_seconds(self._seconds_left(), self._workdir.assignment.parallelism)
        seconds = min(planned, _BLOCKS_BETWEEN_LOOKS * pace.least_block)
        records = seconds / self._times.per_record if self._times.per_record else 0
        starts = (each.start for each in claims.backups if each.start >= position)
        end = min(position + int(min(records, 1e9)), *starts, 1 << 60)
        claim = claims.new(0, end, seconds, 0, self._journal.state_key)
        claim = claim._replace(sample=sample_of(position, self._arguments))
        if not claims.try_to_take(claim, after=position - 1):
            return False
        if self._claim:
            claims.withdraw(self._claim)
        self._claim, self._due = claim, monotonic() + claim.seconds_allowed
        self._offer()
        return True

    def _total(self) -> int:
        known = max((each.total for each in self._claims.others), default=0)
        return known or self._count.estimate(self._position, self._times.bytes_each)

    def _seconds_left(self) -> float:
        """Of the calls that no backup has claimed."""
        gaps = self._claims.gaps(self._position, self._total(), self._claims.backups)
        return sum(map(len, gaps)) * self._times.per_record

    def _wants_backups(self) -> bool:
        if not (self._journal.can_be_shared and self._is_worth_more_attempts()):
            return False
        # Every call that a backup has made for a record after that change would be made again.
        if variable := self._journal.variable_yet_to_change:
            self._counters.task.note(
                f"No backups share the calls of {self._counters.function}, because its code may "
                f"change {variable}."
            )
        return not variable

    def _is_worth_more_attempts(self) -> bool:
        times, backups = self._times, len({each.uid for each in self._claims.backups})
        attempts = min(self._workdir.assignment.parallelism, _GROWTH * (1 + backups))
        loading = max(0, times.longest - times.per_record * times.most_records)
        start = self._start_seconds + loading + times.reading_per_record * self._total()
        return self._seconds_left() > _GAIN * start * attempts

    def _offer(self) -> None:
        """A backup finds the function by the owner's claim, so that must come first."""
        self._progress.offering[0] = is_offered = bool(self._claim) and self._wants_backups()
        if is_offered:
            self._counters.task.shared.add(self._counters.function)


class Follower:
    """For a backup of a whole task: it repeats no call while the first attempt is making them.

    It waits for as long as that attempt's journal grows, and takes over if it stops.
    """

    def __init__(self, workdir: Workdir, journal: Journal) -> None:
        self._workdir, self._journal = workdir, journal
        self._lock = threading.Lock()
        self._calls, self._grown_at = 0, -math.inf

    def should_look_again(self, arguments: bytes) -> bool:
        with self._lock:
            found, now = self._journal.found, monotonic()
            if found.calls > self._calls:
                self._calls, self._grown_at = found.calls, now
            patience = 2 * (upload_seconds(self._workdir.assignment) + found.longest) + 1
            is_slow = found.seconds - found.longest >= _SLOW_JOURNAL_SECONDS
            if not is_slow or now - self._grown_at > patience:
                return False
            self._workdir.progress.tick()
            sleep(4 * Pace.of(self._workdir).poll)
            return True

    def called(self, seconds: float, records: int, size: int) -> None:
        """It keeps no times."""

    def stop_offering(self) -> None:
        """It never offers."""
