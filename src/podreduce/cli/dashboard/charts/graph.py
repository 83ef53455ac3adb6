"""The layout of a job's steps, in pixels: a row for each, below all the steps that it reads.

Arcs in the left margin join a step to what it reads, and a frame surrounds each loop.
"""

from typing import NamedTuple

from podreduce.client.views.steps import StepView, slowest_step

_ROW = 36  # as high as the style sheet makes a row of the table
_DOTS_AT, _MOST_BULGE = 44, 54


class Row(NamedTuple):
    """A step, and the height of its row's middle."""

    step: StepView
    y: int
    is_slowest: bool


class Arrow(NamedTuple):
    """An edge of the graph, as an SVG path. `is_side` marks a side input or a join's right side."""

    path: str
    is_side: bool


class Frame(NamedTuple):
    """The rectangle around a loop and its body."""

    x: int
    y: int
    height: int


class Drawing(NamedTuple):
    """The whole graph, laid out for the template."""

    rows: list[Row]
    arrows: list[Arrow]
    frames: list[Frame]
    x: int = _DOTS_AT


def graph(steps: list[StepView]) -> Drawing:
    slowest = slowest_step(steps) if len(steps) > 1 else None
    tops = {step.outline.label: _ROW * number for number, step in enumerate(steps, 1)}
    drawing = Drawing([], [], [])
    for number, step in enumerate(steps):
        outline, top = step.outline, tops[step.outline.label]
        drawing.rows.append(Row(step, top + _ROW // 2, step is slowest))
        for each in (*outline.reads, *outline.joins, *outline.side):
            drawing.arrows.append(Arrow(_path(tops[each], top), each not in outline.reads))
        if outline.repeats:
            depth, later = step.totals.depth, steps[number + 1 :]
            body = next((n for n, s in enumerate(later) if s.totals.depth <= depth), len(later))
            height = _ROW * (1 + body) - 4 * depth - 4
            drawing.frames.append(Frame(_DOTS_AT + 12 + 16 * depth, top + 2, height))
    return drawing


def _path(start: int, end: int) -> str:
    """An arc bulges more for each row that it passes."""
    left = _DOTS_AT - min(_MOST_BULGE, 14 * ((end - start) // _ROW - 1))
    y1, y2 = start + _ROW // 2, end + _ROW // 2
    return f"M{_DOTS_AT} {y1}C{left} {y1} {left} {y2} {_DOTS_AT} {y2}"
