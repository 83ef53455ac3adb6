"""Finding attempts among many thousands, a page at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from podreduce.client.views.attempts import AttemptView

_PAGE_LENGTH = 100
FILTERS: dict[str, Callable[[AttemptView], bool]] = {
    "all": lambda attempt: True,
    "live": lambda attempt: attempt.is_live,
    "failed": lambda attempt: attempt.went_wrong,
    "retries": lambda attempt: attempt.retry,
    "backups": lambda attempt: attempt.backup,
}
ORDERS: dict[str, Callable[[AttemptView], float]] = {
    "earliest": lambda attempt: attempt.started,
    "latest": lambda attempt: -attempt.started,
    "slowest": lambda attempt: -attempt.seconds if attempt.has_started else 0,
    "largest": lambda attempt: -attempt.count("input_bytes"),
    "busiest": lambda attempt: -attempt.records_read,
}


class Found(NamedTuple):
    """One page of the attempts that match a search."""

    attempts: Sequence[AttemptView]
    total: int
    page: int
    pages: int


class Search(NamedTuple):
    """The filter, order and page that the user has chosen for the list of attempts."""

    text: str  # a node, a pod, or whole words of a task's name
    show: str
    order: str
    page: int

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "Search":
        show, order, page = (query.get(name, "") for name in ("show", "order", "page"))
        return cls(
            query.get("text", "").strip(),
            show if show in FILTERS else "all",
            order if order in ORDERS else "earliest",
            int(page[:9]) if page.isdecimal() else 1,
        )

    def among(self, attempts: Sequence[AttemptView]) -> Found:
        text = self.text.casefold()
        matches = [
            attempt
            for attempt in filter(FILTERS[self.show], attempts)
            if not text or _matches(attempt, text)
        ]
        matches.sort(key=ORDERS[self.order])
        pages = max(1, math.ceil(len(matches) / _PAGE_LENGTH))
        page = min(max(1, self.page), pages)
        shown = matches[(page - 1) * _PAGE_LENGTH : page * _PAGE_LENGTH]
        return Found(shown, len(matches), page, pages)


def _matches(attempt: AttemptView, text: str) -> bool:
    """`21` finds map-21 and step2-reduce-21, but not map-217."""
    task = attempt.task if attempt.task.startswith("step") else f"step1-{attempt.task}"
    is_named = text in ((attempt.node or "").casefold(), attempt.name.casefold())
    return is_named or f"-{'-'.join(text.split())}-" in f"-{task}-"
