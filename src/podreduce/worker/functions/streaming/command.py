"""Piping lines through a program, with no deadlock however much it reads, writes or reports."""

import codecs
import errno
import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

from podreduce.common.messages import shortened
from podreduce.common.progress import Progress
from podreduce.errors import JobError, LimitExceeded, ProgramFailed
from podreduce.job.runtime import count
from podreduce.worker.explain import SIDE_FILE_ADVICE

_READ_BYTES = 1 << 16
_LONGEST_LINE = 256 << 20
_ERROR_LINES_SHOWN = 5
_COUNTER = re.compile(r"reporter:counter:([^,]+),([^,]+),\s*([-+]?[0-9]{1,19})\s*")


class Command:
    """One streaming program, such as the mapper, through which lines are piped."""

    def __init__(self, role: str, text: str, folder: Path, fails_on_exit_status: bool) -> None:
        self._name = f"the {role} `{text}`"
        self._fails_on_exit_status = fails_on_exit_status
        self._arguments = _words(self._name, text)
        self._arguments[0] = _located(self._name, self._arguments[0], folder)

    def pipe(
        self, chunks: Iterable[bytes], variables: Mapping[str, str], progress: Progress
    ) -> Iterator[list[bytes]]:
        """The program's output, as lists of lines without their endings."""
        last_errors: deque[str] = deque(maxlen=_ERROR_LINES_SHOWN)
        with self._start(variables) as process:
            try:
                for stream, lines in _exchange(process, iter(chunks), progress):
                    if stream is process.stdout:
                        yield lines
                    else:
                        last_errors.extend(_obey_reports(lines))
            except BaseException:
                process.kill()
                raise
        self._check_ending(process.returncode, last_errors)

    def _start(self, variables: Mapping[str, str]) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                self._arguments,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, **variables},
            )
        except OSError as error:
            raise JobError(
                "CodeError",
                f"Cannot start {self._name}: {error.strerror}. A script needs a first line such "
                "as #!/bin/sh that names an installed program.",
            ) from None

    def _check_ending(self, status: int, last_errors: Iterable[str]) -> None:
        if status == -signal.SIGKILL:
            raise MemoryError
        # A program that a signal killed has lost output, so it fails whatever the setting says.
        if status < 0 or (status and self._fails_on_exit_status):
            how = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            said = " | ".join(shortened(line.strip(), 200) for line in last_errors)
            said = f": {said}" if said else ""
            if "|" in self._arguments:
                said += ". There is no shell: for a pipe, write sh -c '...'"
            elif os.strerror(errno.ENOENT) in said:
                said += f"; {SIDE_FILE_ADVICE}"
            raise ProgramFailed(f"{self._name} {how}{said}")


def _words(name: str, text: str) -> list[str]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""  # as Hadoop splits
    try:
        return list(lexer) or [""]
    except ValueError as error:
        raise JobError("InvalidSpec", f"Cannot read {name}: {error}.") from None


def _located(name: str, program: str, folder: Path) -> str:
    if not os.path.isabs(program):
        for shipped in (folder / program, folder / os.path.basename(program)):
            if shipped.is_file() and shipped.resolve().is_relative_to(folder):
                _make_runnable(shipped)
                return str(shipped)
    if not shutil.which(program):
        if program == "aggregate" or program.startswith("org.apache."):
            raise JobError(
                "CodeMissing",
                f"Cannot run {name}: that is a Java class built into Hadoop, not a program. "
                "Write it as a script, or as a Python job such as mr.Job(map=..., reduce=sum).",
            )
        raise JobError(
            "CodeMissing",
            f"Cannot find the program of {name}. Ship it with --file (code.files), or use an "
            "image that has it.",
        )
    return program


def _make_runnable(program: Path) -> None:
    """The kernel cannot start a script that was saved on Windows, with a BOM or CRLF."""
    program.chmod(0o755)
    with program.open("rb") as file:
        first = file.readline(_READ_BYTES)
    if first.startswith(codecs.BOM_UTF8) or (first.startswith(b"#!") and first.endswith(b"\r\n")):
        script = program.read_bytes().removeprefix(codecs.BOM_UTF8)
        program.write_bytes(script.replace(b"\r\n", b"\n"))


def _exchange(
    process: "subprocess.Popen[bytes]", chunks: Iterator[bytes], progress: Progress
) -> Iterator[tuple[IO[bytes], list[bytes]]]:
    assert process.stdin and process.stdout and process.stderr
    os.set_blocking(process.stdin.fileno(), False)
    unsent: memoryview | None = memoryview(b"")
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        for stream in (process.stdout, process.stderr):
            selector.register(stream, selectors.EVENT_READ, (stream, bytearray()))
        while selector.get_map():
            for key, _ in selector.select():
                progress.tick()
                if key.data:
                    data = os.read(key.fd, _READ_BYTES)
                    yield key.data[0], _whole_lines(key.data[1], data)
                    if not data:
                        selector.unregister(key.fd)
                elif (unsent := _feed(key.fd, unsent, chunks)) is None:
                    selector.unregister(key.fd)
                    process.stdin.close()


def _feed(pipe: int, unsent: memoryview | None, chunks: Iterator[bytes]) -> memoryview | None:
    """What is still to be sent of the current chunk; None when there is no more to send."""
    if not unsent:
        if (chunk := next(chunks, None)) is None:
            return None
        unsent = memoryview(chunk)
    try:
        return unsent[os.write(pipe, unsent) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:  # it has read all it wants, as `head` does
        return None


def _whole_lines(held: bytearray, data: bytes) -> list[bytes]:
    """Keeps an unfinished line in `held`, until more comes or empty `data` marks the end."""
    held += data
    if len(held) > _LONGEST_LINE:
        raise LimitExceeded("A program wrote a line over the limit of 256 MiB.")
    end = held.rfind(b"\n", len(held) - len(data)) + 1 if data else len(held)
    lines = bytes(held[:end]).splitlines()
    del held[:end]
    return lines


def _obey_reports(lines: list[bytes]) -> Iterator[str]:
    """Gives the lines that are no reports."""
    for line in (raw.decode(errors="replace") for raw in lines):
        if counter := _COUNTER.fullmatch(line):
            count(f"{counter[1]}.{counter[2]}", int(counter[3]))
        elif line.startswith("reporter:status:"):
            print(f"Status: {line.removeprefix('reporter:status:')}")
        elif line.startswith("reporter:"):
            print(f"Warning: this is not reporter:counter:GROUP,NAME,AMOUNT: {line}")
        else:
            print(line)
            yield line
