"""Starting the fork server.

This module imports little, so that the command can start the server first. The two processes then
do their slow imports at the same time.
"""

import os
import re
import subprocess
import sys

from podreduce.common import tracer

# The libraries that the server can preload, and the text in a job's spec that suggests each.
_HINTS = {"arrow": re.compile("parquet"), "s3": re.compile("s3a?://")}

_early: list[tuple["subprocess.Popen[bytes]", list[str]]] = []


def start_early(arguments: list[str]) -> None:
    libraries = _likely_libraries(" ".join(arguments))
    _early.append((_start(libraries), libraries))


def fork_server(spec_json: str, has_requirements: bool) -> "subprocess.Popen[bytes]":
    """Returns the server that was started early, or a new one.

    A job's requirements may bring other versions of libraries, so its server must preload none.
    """
    if _early:
        server, libraries = _early.pop()
        if not (libraries and has_requirements):
            return server
        server.communicate()
    return _start([] if has_requirements else _likely_libraries(spec_json))


def _likely_libraries(description: str) -> list[str]:
    """Guesses which libraries to preload. A wrong guess only costs time.

    Only Linux preloads any, since on macOS it is not safe to fork once NumPy is loaded.
    """
    return [
        name
        for name, hint in _HINTS.items()
        if hint.search(description) and sys.platform == "linux"
    ]


def _start(libraries: list[str]) -> "subprocess.Popen[bytes]":
    # In a session of its own, so that Ctrl-C reaches only the master, which then cleans up.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "podreduce.client.local.fork_server", *libraries],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        env=os.environ | {"PYTHONHASHSEED": "0"} | tracer.preloading(),
    )
