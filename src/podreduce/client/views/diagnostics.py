"""A job's counters, skipped records and warnings.

The status has room for only some of them, and `_SUCCESS` has all. Reading that takes a request to
the store, so it is read only if the status may be incomplete.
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


def needs_summary(status: JobStatus) -> bool:
    has_more = _may_lack_counters(status) or _skips(status.counters) or status.warnings
    has_notes = any(name.startswith(("plan.", "commit.")) for name in status.counters)
    return status.phase == "Succeeded" and bool(has_more or has_notes or status.reuse)


def diagnostics_of(status: JobStatus, summary: Summary | None) -> Diagnostics:
    if summary is None:
        return Diagnostics(status.counters, [], status.warnings, _may_lack_counters(status))
    warnings = list(dict.fromkeys([*summary.warnings, *status.warnings]))
    return Diagnostics(summary.counters, summary.skipped, warnings, False, summary.notes)


def _may_lack_counters(status: JobStatus) -> bool:
    return len(msgspec.json.encode(status.counters)) > _SAFE_COUNTER_BYTES


def _skips(counters: Mapping[str, int]) -> int:
    return sum(count for name, count in counters.items() if _SKIPPED.fullmatch(name))
