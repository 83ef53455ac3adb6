"""Finding attempts among many thousands, a page at a time."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from podreduce.client.views.attempts import AttemptView
from podreduce.client.views.job import JobView
from podreduce.client.views.steps import outlines_of
from podreduce.spec.names import step_name
from podreduce.spec.steps import user_steps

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

    text: str  # a step, a node, a pod, or whole words of a task's name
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

    def among(self, job: JobView) -> Found:
        text, stages = self.text.casefold(), _stages_of_step(job, self.text)
        matches = [
            attempt
            for attempt in filter(FILTERS[self.show], job.attempts)
            if not text or (attempt.stage in stages if stages else _matches(attempt, text))
        ]
        matches.sort(key=ORDERS[self.order])
        pages = max(1, math.ceil(len(matches) / _PAGE_LENGTH))
        page = min(max(1, self.page), pages)
        shown = matches[(page - 1) * _PAGE_LENGTH : page * _PAGE_LENGTH]
        return Found(shown, len(matches), page, pages)


def _stages_of_step(job: JobView, name: str) -> set[int]:
    """Those that run the step, also as a fused one, or its helpers, or a loop's body."""
    steps = user_steps(outlines_of(job))
    named = [step for step in steps if step_name(step.outline.label) == name] or [
        step for step in steps if step_name(step.outline.label).casefold() == name.casefold()
    ]
    return {
        stage.number
        for stage in job.stages
        for step in named
        if any(map(step.has, stage.functions))
    }


def _matches(attempt: AttemptView, text: str) -> bool:
    """`21` finds map-21 and step2-reduce-21, but not map-217."""
    is_of_step1 = re.fullmatch(r"(map|merge|reduce)-\d+", attempt.task)
    task = f"step1-{attempt.task}" if is_of_step1 else attempt.task.casefold()
    is_named = text in ((attempt.node or "").casefold(), attempt.name.casefold())
    return is_named or f"-{'-'.join(text.split())}-" in f"-{task}-"
