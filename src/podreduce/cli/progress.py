"""A running job on standard error: bars on a terminal, and plain lines anywhere else."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from podreduce.cli.plain import PlainDisplay


@contextmanager
def showing_progress(name: str) -> Iterator[PlainDisplay]:
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        from podreduce.cli.bars import LiveDisplay

        with LiveDisplay(name) as progress:
            yield progress
    else:
        yield PlainDisplay(name)
