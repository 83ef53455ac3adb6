"""Starting the fork server. This module is light, so the command can start one before it loads."""

import os
import re
import subprocess
import sys

_TABLES = re.compile("parquet|csv")

_early: list[tuple["subprocess.Popen[bytes]", bool]] = []


def start_early(arguments: list[str]) -> None:
    with_arrow = _would_use_arrow(" ".join(arguments))
    _early.append((_start(with_arrow), with_arrow))


def fork_server(spec_json: str, has_requirements: bool) -> "subprocess.Popen[bytes]":
    """A job's requirements may bring another pyarrow or NumPy, so its server loads neither."""
    if _early:
        server, with_arrow = _early.pop()
        if not (with_arrow and has_requirements):
            return server
        server.communicate()
    return _start(_would_use_arrow(spec_json) and not has_requirements)


def _would_use_arrow(description: str) -> bool:
    """A wrong guess only costs time. On macOS, it is not safe to fork once NumPy is loaded."""
    return sys.platform == "linux" and _TABLES.search(description) is not None


def _start(with_arrow: bool) -> "subprocess.Popen[bytes]":
    # In a session of its own, so that Ctrl-C reaches only the master, which then cleans up.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "podreduce.local.fork_server", *["arrow"] * with_arrow],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        env=os.environ | {"PYTHONHASHSEED": "0"},
    )
