"""Starting the fork server.

This module imports little, so that the command and `job.run` can start the server first. The two
processes then do their slow imports at the same time.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from podreduce.common import tracer

# The libraries that the server can preload, and the text in a job's spec that suggests each.
_HINTS = {
    "arrow": re.compile(r'parquet|output-format[ =]csv|"output": \{[^}]*"format": "csv"'),
    "s3": re.compile("s3a?://"),
}


class _EarlyServer(NamedTuple):
    process: "subprocess.Popen[bytes]"
    libraries: list[str]


_early: ContextVar[_EarlyServer | None] = ContextVar("early_server", default=None)


@contextmanager
def starting_early(description: str) -> Iterator[None]:
    """Starts a server for the run that the block is about to begin, or ends it if none begins."""
    libraries = _likely_libraries(description)
    _early.set(_EarlyServer(_start(libraries, {}), libraries))
    try:
        yield
    finally:
        _discard_early_server()


def _discard_early_server() -> None:
    if early := _early.get():
        _early.set(None)
        with early.process:  # closes its pipes and waits
            early.process.kill()


def fork_server(
    spec_json: str, has_requirements: bool, variables: dict[str, str]
) -> "subprocess.Popen[bytes]":
    """Returns the server that was started early, or a new one.

    A job's requirements may bring other versions of libraries, so its server must preload none.
    Its `variables` must be there from the start, since Python reads some, such as TZ, only then.
    """
    if (early := _early.get()) and not (variables or (early.libraries and has_requirements)):
        _early.set(None)
        return early.process
    _discard_early_server()
    return _start([] if has_requirements else _likely_libraries(spec_json), variables)


def _likely_libraries(description: str) -> list[str]:
    """Guesses which libraries to preload. A wrong guess only costs time.

    Only Linux preloads any, since on macOS it is not safe to fork once NumPy is loaded.
    """
    return [
        name
        for name, hint in _HINTS.items()
        if hint.search(description) and sys.platform == "linux"
    ]


def _start(libraries: list[str], variables: dict[str, str]) -> "subprocess.Popen[bytes]":
    environment = os.environ | variables | {"PYTHONHASHSEED": "0"}
    # In a session of its own, so that Ctrl-C reaches only the master, which then cleans up.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "podreduce.client.local.fork_server", *libraries],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        env=environment | tracer.preloading(environment),
    )
