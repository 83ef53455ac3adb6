"""Saying what went wrong in the user's terms: their exception, their line, their record."""

import traceback
from pathlib import Path
from types import TracebackType

from podreduce.common.frames import file_of, is_of_the_job, is_ours, levels_of
from podreduce.common.messages import shortened
from podreduce.common.progress import Progress

SIDE_FILE_ADVICE = "a task has a folder of its own, so put files there with --file (code.files)"
_VALUES_ADVICE = "`values` is an iterator that can be read once; begin with values = list(values)"

_LONGEST_TEXT = 400
_LONGEST_RECORD = 120


def exception(error: BaseException, code_folder: Path) -> str:
    """Such as ``ValueError: bad date (job.py:12 in parse: `day = date(text)`)``."""
    error = original(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        where = _located(error.filename, error.lineno, "", error.text, code_folder)
        return f"{type(error).__name__}: {error.msg} ({where})"
    summary = "".join(traceback.format_exception_only(error)).strip()
    advice = _advice(error, code_folder)
    return (
        shortened(summary, _LONGEST_TEXT)
        + (advice and f"; {advice}")
        + user_line(error, code_folder)
    )


def original(error: BaseException) -> BaseException:
    """Python wraps a `StopIteration` that leaves a generator, and the wrapper has no line."""
    is_wrapper = type(error) is RuntimeError and isinstance(error.__cause__, StopIteration)
    return (is_wrapper and error.__cause__) or error


def _advice(error: BaseException, code_folder: Path) -> str:
    if isinstance(error, StopIteration):
        return "next() found no more values"
    if isinstance(error, TypeError) and "Values' " in str(error):
        return _VALUES_ADVICE
    return SIDE_FILE_ADVICE if _lacks_side_file(error, code_folder) else ""


def _lacks_side_file(error: BaseException, code_folder: Path) -> bool:
    if not isinstance(error, FileNotFoundError) or not isinstance(error.filename, str | Path):
        return False
    return (code_folder / error.filename).is_relative_to(code_folder)


def user_line(error: BaseException, code_folder: Path, *, own_files_only: bool = False) -> str:
    level = user_level(error, code_folder)
    if level is None or (own_files_only and not is_of_the_job(file_of(level), code_folder)):
        return ""
    (frame,) = traceback.extract_tb(level, limit=1)
    return f" ({_located(frame.filename, level.tb_lineno, frame.name, frame.line, code_folder)})"


def user_level(error: BaseException, code_folder: Path) -> TracebackType | None:
    """The deepest frame in the job's own files, or else the first that we called."""
    levels = levels_of(error.__traceback__)
    own = [level for level in levels if is_of_the_job(file_of(level), code_folder)]
    foreign = [level for level in levels if not is_ours(file_of(level))]
    return own[-1] if own else next(iter(foreign), None)


def position(progress: Progress) -> str | None:
    """Such as `books/a.txt, line 7: 'its text'`."""
    where = progress.where()
    subject = where and progress.record()
    return f"{where}: {shortened(subject, _LONGEST_RECORD)}" if subject else where


def trace(error: BaseException, code_folder: Path) -> str:
    """A traceback for the log. Our own frames are left out, unless there are no others."""
    described = traceback.TracebackException.from_exception(original(error))
    foreign = [f for f in described.stack if not is_ours(f.filename)]
    described.stack = traceback.StackSummary.from_list(foreign or described.stack)
    return "".join(described.format()).replace(f"{code_folder}/", "")


def _located(file: str, line: int, function: str, source: str | None, code_folder: Path) -> str:
    where = f"{file.removeprefix(f'{code_folder}/')}:{line}"
    where += f" in {function}" if function and function != "<module>" else ""
    return f"{where}: `{shortened(source.strip(), _LONGEST_RECORD)}`" if source else where
