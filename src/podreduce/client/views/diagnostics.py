"""A job's counters, skipped records and warnings.

The status has room for only some of them, and the `_SUCCESS` of a job that has succeeded has all.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from podreduce.io.summary import Summary
from podreduce.spec.protocol import MESSAGE_BYTES, REPORT_BYTES
from podreduce.spec.status import JobStatus

_SKIPPED = re.compile(r"(.+\.)?(map|reduce)\.skipped")
# Counters below this size were not cut: the report had room for a warning and one more long name.
_SAFE_COUNTER_BYTES = REPORT_BYTES - MESSAGE_BYTES - 400


class Diagnostics(NamedTuple):
    """The counters, skipped records, warnings and notes to show for a job."""

    counters: Mapping[str, int]
    skipped: Sequence[str]
    warnings: Sequence[str]
    may_lack_counters: bool
    notes: Sequence[str] = ()

    @property
    def skips(self) -> int:
        return _skips(self.counters)


def diagnostics_of(status: JobStatus, summary: Summary | None) -> Diagnostics:
    if summary is None:
        may_lack = _may_lack_counters(status)
        return Diagnostics(status.counters, [], status.warnings, may_lack, reuse_notes(status))
    warnings = list(dict.fromkeys([*summary.warnings, *status.warnings]))
    return Diagnostics(summary.counters, summary.skipped, warnings, False, summary.notes)


def reuse_notes(status: JobStatus) -> list[str]:
    """A sentence for each function of the current stage."""
    return re.split(r"\. (?=Reused )", status.reuse) if status.reuse else []


def _may_lack_counters(status: JobStatus) -> bool:
    return len(msgspec.json.encode(status.counters)) > _SAFE_COUNTER_BYTES


def _skips(counters: Mapping[str, int]) -> int:
    return sum(count for name, count in counters.items() if _SKIPPED.fullmatch(name))
