"""Counters, skipped records and warnings. The status has room for some, and `_SUCCESS` has all."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from podreduce.io.summary import Summary
from podreduce.spec.protocol import MESSAGE_BYTES, REPORT_BYTES
from podreduce.spec.status import JobStatus

_SKIPPED = re.compile(r"(.+\.)?(map|reduce)\.skipped")
_SURE_ROOM = REPORT_BYTES - MESSAGE_BYTES - 400  # beside a warning, and short of one long name


class Findings(NamedTuple):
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


def findings_of(status: JobStatus, summary: Summary | None) -> Findings:
    if summary is None:
        return Findings(status.counters, [], status.warnings, _may_lack_counters(status))
    warnings = list(dict.fromkeys([*summary.warnings, *status.warnings]))
    return Findings(summary.counters, summary.skipped, warnings, False, summary.notes)


def _may_lack_counters(status: JobStatus) -> bool:
    return len(msgspec.json.encode(status.counters)) > _SURE_ROOM


def _skips(counters: Mapping[str, int]) -> int:
    return sum(count for name, count in counters.items() if _SKIPPED.fullmatch(name))
