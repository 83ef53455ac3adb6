"""Choosing how to show a running job."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from podreduce.client.display.plain import PlainDisplay, QuietDisplay


@contextmanager
def showing_progress(name: str, *, quiet_in_a_pipe: bool = False) -> Iterator[PlainDisplay]:
    """Yields a display: bars in a notebook or on a terminal, and plain lines anywhere else."""
    is_main_thread = threading.current_thread() is threading.main_thread()  # two would overdraw
    if is_main_thread and _is_in_a_notebook():
        from podreduce.client.display.notebook import NotebookDisplay

        with NotebookDisplay(name) as cell:
            yield cell
    elif is_main_thread and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        from podreduce.client.display.bars import LiveDisplay

        with LiveDisplay(name) as terminal:
            yield terminal
    else:
        yield QuietDisplay(name) if quiet_in_a_pipe else PlainDisplay(name)


def _is_in_a_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")
