"""Printing for the command. Control characters are escaped, so data cannot drive the terminal."""

import codecs
import os
import sys
from collections.abc import Iterable
from enum import IntEnum

from podreduce.common.messages import printable


class ExitStatus(IntEnum):
    """The command's exit statuses."""

    SUCCESS = 0
    JOB_FAILED = 1
    WRONG_CALL = 2
    UNKNOWN = 3


def say(text: str) -> None:
    """Prints a message on standard error. A closed stream must not stop the job."""
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # for the flush at exit


def confirm(question: str) -> bool:
    say(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def complain(text: str) -> None:
    say(f"Error: {text}")


def show(text: str) -> None:
    """Prints a command's result on standard output."""
    write([f"{printable(text)}\n".encode()])


def show_data(chunks: Iterable[bytes]) -> None:
    """Prints data byte for byte in a pipe, and with control characters escaped on a terminal."""
    if sys.stdout.isatty():
        texts = codecs.iterdecode(chunks, "utf-8", "backslashreplace")
        chunks = (printable(text).encode() for text in texts)
    write(chunks)


def write(chunks: Iterable[bytes]) -> None:
    """Writes raw bytes. If the reader closes the pipe, as `head` does, the command ends quietly."""
    try:
        for chunk in chunks:
            sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        sys.exit(ExitStatus.SUCCESS)
