"""A job, its progress and its result as HTML. `Markup.format` escapes all that it is given."""

import time
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Self

from markupsafe import Markup

from podreduce.client.display import steps, wording
from podreduce.client.display.plain import PlainDisplay
from podreduce.client.display.tables import aligned, step_rows
from podreduce.client.display.wording import PhaseBar
from podreduce.client.views import units
from podreduce.common.messages import printable
from podreduce.io.outputs.result import Result
from podreduce.job.graph import JobDefinition
from podreduce.planner.explain import described
from podreduce.spec.names import step_name

_REDRAW_SECONDS = 0.2  # Jupyter drops the output of a cell that sends too many messages


class NotebookDisplay(PlainDisplay):
    """A display that redraws one output of a notebook's cell, and leaves the final state."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._drawn_at = 0.0
        show = import_module("IPython.display").display
        self._output = show(self._content([]), raw=True, display_id=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._output.update(self._content(wording.bars(self.status)), raw=True)

    def _draw(self, bars: list[PhaseBar]) -> None:
        if time.monotonic() - self._drawn_at >= _REDRAW_SECONDS:
            self._drawn_at = time.monotonic()
            self._output.update(self._content(bars), raw=True)

    def _content(self, bars: list[PhaseBar]) -> dict[str, str]:
        status = self.status
        heading = f"{self.name}: {wording.activity(status)} {status.duration}".strip()
        meter = Markup('<progress value="{:g}" max="{}"></progress>')
        rows = [
            (b.kind, meter.format(b.done + b.running, b.total), f"{b.done}/{b.total}", b.pace)
            for b in bars
        ]
        html = _table(heading, rows) + _text([] if status.ended else self._counter_lines())
        return {"text/plain": ", ".join([heading, *map(str, bars)]), "text/html": html}


def of_job(job: JobDefinition) -> Markup:
    rows = [
        (step_name(outline.label), steps.functions_in(job, outline.label), described(outline))
        for outline in steps.outlines_of(job)
    ]
    return _table(f"A job of {units.counted(len(rows), 'step')}", rows)


def of_result(result: Result) -> Markup:
    lines = [*aligned(step_rows(result.steps)), *wording.diagnostics(result)]
    return _table(wording.written(result), []) + _text(lines)


def _table(heading: str, rows: Iterable[Sequence[object]]) -> Markup:
    cell = Markup('<td style="text-align: left">{}</td>')
    body = Markup().join(
        Markup("<tr>{}</tr>").format(Markup().join(map(cell.format, row))) for row in rows
    )
    return Markup("<p><b>{}</b></p><table>{}</table>").format(printable(heading), body)


def _text(lines: Sequence[str]) -> Markup:
    return Markup("<pre>{}</pre>").format(printable("\n".join(lines))) if lines else Markup()
