"""Saying which tasks were shared with backups, in the terminal and on the dashboard."""

from collections import defaultdict
from collections.abc import Iterable

from podreduce.client.views.attempts import AttemptView

_MOST_LISTED = 5


def sharing_lines(attempts: Iterable[AttemptView]) -> list[str]:
    """A line for each task that backups shared, with the most shared first."""
    by_task = defaultdict(list)
    for attempt in attempts:
        if attempt.is_sharing and attempt.has_started:
            by_task[attempt.stage, attempt.task].append(attempt)
    shared = sorted(by_task.values(), key=len, reverse=True)
    if len(shared) <= _MOST_LISTED:
        return list(map(_line, shared))
    listed, others = shared[: _MOST_LISTED - 1], shared[_MOST_LISTED - 1 :]
    rest = f"{len(others):,} more tasks were shared with {sum(map(len, others)):,} backups"
    return [*map(_line, listed), rest]


def _line(backups: list[AttemptView]) -> str:
    number = max(backup.round for backup in backups)
    task = backups[0].task + (f" of round {number:,}" if number else "")
    verb = "is" if any(backup.is_live for backup in backups) else "was"
    count = f"{len(backups):,} backups" if len(backups) > 1 else "1 backup"
    return f"{task} {verb} shared with {count}"
