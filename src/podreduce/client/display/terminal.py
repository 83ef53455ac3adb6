"""Everything that we print goes through here, so that users' text stays text."""

import codecs
import os
import sys
from collections.abc import Iterable
from enum import IntEnum

from podreduce.common.messages import printable


class ExitStatus(IntEnum):
    SUCCESS = 0
    JOB_FAILED = 1
    WRONG_CALL = 2
    UNKNOWN = 3


def say(text: str) -> None:
    """A message for people, on standard error. A job goes on when nobody reads them any more."""
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # for the flush at exit


def complain(text: str) -> None:
    say(f"Error: {text}")


def show(text: str) -> None:
    """What was asked for, on standard output."""
    write([f"{printable(text)}\n".encode()])


def show_data(chunks: Iterable[bytes]) -> None:
    """Byte for byte in a pipe. A terminal gets nothing that it would obey."""
    if sys.stdout.isatty():
        texts = codecs.iterdecode(chunks, "utf-8", "backslashreplace")
        chunks = (printable(text).encode() for text in texts)
    write(chunks)


def write(chunks: Iterable[bytes]) -> None:
    """Data as it is. A reader that has had enough, such as `head`, ends the command quietly."""
    try:
        for chunk in chunks:
            sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        sys.exit(ExitStatus.SUCCESS)
