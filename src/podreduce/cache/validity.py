"""The one judge of finished work, for the cache and for a resume.

A result is valid while its function has the same fingerprint, and all that it has used is in the
same state. The cache files results under their fingerprint, and a resume compares the old one with
the new. Both then ask here about the uses.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from podreduce.cache.environment import Environment
from podreduce.cache.uses import Use, read_uses
from podreduce.errors import NotFound
from podreduce.storage.documents import Unreadable
from podreduce.workdir.access import Workdir
from podreduce.workdir.results import UsesFile

_MOST_REMEMBERED = 20_000  # the lists of a stage's tasks mostly begin alike


class Verdict(NamedTuple):
    """Whether a result is still valid."""

    change: str = ""  # why it is not, for people
    used_the_network: bool = False


class ReuseValidator:
    """Compares what attempts have used with the environment as it is now."""

    def __init__(self, workdir: Workdir, environment: Environment) -> None:
        self._workdir = workdir
        self._holds = lru_cache(_MOST_REMEMBERED)(environment.holds)
        self._verdicts: dict[str, Verdict] = {}

    def verdict(self, file: UsesFile | None) -> Verdict:
        if not file:
            return Verdict()
        if file.digest not in self._verdicts:
            try:
                uses = read_uses(self._workdir.store, file.url)
                self._verdicts[file.digest] = self.verdict_on(uses)
            except (NotFound, Unreadable):  # another copy may be whole
                return Verdict("the list of what they had read is missing or damaged")
        return self._verdicts[file.digest]

    def verdict_on(self, uses: Iterable[Use]) -> Verdict:
        used_the_network = False
        for use in self._workdir.progress.ticking(uses):
            if not self._holds(use):
                return Verdict(use.change)
            used_the_network |= use.kind == "network"
        return Verdict("", used_the_network)
