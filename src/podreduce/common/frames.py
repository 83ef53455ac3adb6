"""Telling the frames of the user's code from ours and from libraries'."""

import re
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

OUR_FOLDER = f"{Path(__file__).parents[1]}/"
CARRIED = re.compile(r"<(cell of .*|.*\.py'*)>")  # as notebook_cells.py names such code


def levels_of(trace: TracebackType | None) -> list[TracebackType]:
    levels = []
    while trace:
        levels.append(trace)
        trace = trace.tb_next
    return levels


def chained(levels: Sequence[TracebackType]) -> TracebackType | None:
    """A traceback of only these levels."""
    trace = None
    for level in reversed(levels):
        trace = TracebackType(trace, level.tb_frame, level.tb_lasti, level.tb_lineno)
    return trace


def file_of(level: TracebackType) -> str:
    return level.tb_frame.f_code.co_filename


def is_ours(file: str) -> bool:
    return file.startswith((OUR_FOLDER, "<frozen ", "<string>"))


def is_of_the_job(file: str, code_folder: Path) -> bool:
    return file.startswith(f"{code_folder}/") or bool(CARRIED.fullmatch(file))
