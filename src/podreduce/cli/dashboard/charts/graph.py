"""The layout of a job's graph, in pixels. Each step is to the right of all the steps it reads."""

from collections import Counter
from typing import NamedTuple

from podreduce.client.views.job import JobView
from podreduce.client.views.steps import StepView, steps_of

BOX_WIDTH, BOX_HEIGHT = 190, 70
_COLUMN, _ROW = BOX_WIDTH + 44, BOX_HEIGHT + 34
_DIP = 36  # of an arrow that passes below the boxes between its ends


class Box(NamedTuple):
    """A step, and the position of its top left corner."""

    step: StepView
    x: int
    y: int


class Arrow(NamedTuple):
    """An edge of the graph, as an SVG path. `is_side` marks a side input or a join's right side."""

    path: str
    is_side: bool


class Drawing(NamedTuple):
    """The whole graph, laid out for the template."""

    boxes: list[Box]
    arrows: list[Arrow]
    width: int
    height: int
    box_width: int = BOX_WIDTH
    box_height: int = BOX_HEIGHT


def graph(job: JobView) -> Drawing | None:
    """Lays out the job's steps. Returns None for a job of one step, which needs no graph."""
    boxes: dict[str, Box] = {}  # by label
    arrows, filled = list[Arrow](), Counter[int]()
    for step in steps_of(job):
        outline = step.outline
        read = (*outline.reads, *outline.joins, *outline.side)
        x = max((boxes[each].x + _COLUMN for each in read), default=0)
        boxes[outline.label] = box = Box(step, x, filled[x] * _ROW)
        filled[x] += 1
        arrows += [Arrow(_path(boxes[each], box), False) for each in outline.reads]
        arrows += [Arrow(_path(boxes[each], box), True) for each in (*outline.joins, *outline.side)]
    if len(boxes) < 2:
        return None
    return Drawing(
        list(boxes.values()), arrows, max(filled) + BOX_WIDTH, max(filled.values()) * _ROW
    )


def _path(start: Box, end: Box) -> str:
    if end.x - start.x == _COLUMN:
        left, middle = start.x + BOX_WIDTH, (start.x + BOX_WIDTH + end.x) // 2
        y1, y2 = start.y + BOX_HEIGHT // 2, end.y + BOX_HEIGHT // 2
        return f"M{left} {y1}C{middle} {y1} {middle} {y2} {end.x} {y2}"
    x1, x2 = start.x + BOX_WIDTH * 3 // 4, end.x + BOX_WIDTH // 4
    y1, y2 = start.y + BOX_HEIGHT, end.y + BOX_HEIGHT
    return f"M{x1} {y1}C{x1} {y1 + _DIP} {x2} {y2 + _DIP} {x2} {y2}"
