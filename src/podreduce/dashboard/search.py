"""Finding attempts among many thousands, a page at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from podreduce.views.attempts import AttemptView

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
    "slowest": lambda attempt: -attempt.seconds,
    "largest": lambda attempt: -attempt.count("input_bytes"),
}


class Found(NamedTuple):
    attempts: Sequence[AttemptView]
    total: int
    page: int
    pages: int


class Search(NamedTuple):
    text: str  # a task, a kind of task or a node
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
        matches = [
            attempt
            for attempt in filter(FILTERS[self.show], attempts)
            if self.text in ("", attempt.task, attempt.kind, attempt.node)
        ]
        matches.sort(key=ORDERS[self.order])
        pages = max(1, math.ceil(len(matches) / _PAGE_LENGTH))
        page = min(max(1, self.page), pages)
        shown = matches[(page - 1) * _PAGE_LENGTH : page * _PAGE_LENGTH]
        return Found(shown, len(matches), page, pages)
