"""The source of functions that travel as bytecode, so that tracebacks and pdb can show it."""

import inspect
import linecache
import os
from collections.abc import Callable
from contextlib import suppress
from tokenize import TokenError
from types import CodeType
from typing import Any

from podreduce.common.frames import is_ours
from podreduce.job.packaging.sources import is_installed

Sources = dict[str, dict[int, str]]  # by file and line number


class SourceCollector:
    """Collects the lines of functions, and no others, as the rest of a cell may hold a password."""

    def __init__(self) -> None:
        self.sources: Sources = {}
        self._names: dict[str, str] = {}

    def add(self, code: CodeType) -> str | None:
        """Returns a name for its file that is the same each time, or None for a library's code."""
        if is_ours(file := code.co_filename) or is_installed(file):
            return None
        if file not in self._names:
            self._names[file] = self._name_for(code)
        lines = self.sources.setdefault(self._names[file], {})
        with suppress(OSError, SyntaxError, TokenError):  # the plain prompt keeps no source
            found, first = inspect.getsourcelines(code)
            lines.update(enumerate(found, first))
        return self._names[file]

    def _name_for(self, code: CodeType) -> str:
        name = f"cell of {code.co_qualname.partition('.')[0].strip('<>')}"
        if os.path.isfile(code.co_filename) and code.co_filename.endswith(".py"):
            name = os.path.basename(code.co_filename)
        while f"<{name}>" in self.sources:
            name += "'"
        return f"<{name}>"


def code_in_file(file: str, make: Callable[..., CodeType], arguments: tuple[Any, ...]) -> CodeType:
    """cloudpickle drops the file's name."""
    return make(*arguments).replace(co_filename=file)


def show_sources(sources: Sources) -> None:
    for file, lines in sources.items():
        whole = [lines.get(number + 1, "\n") for number in range(max(lines, default=0))]
        linecache.cache[file] = 0, None, whole, file  # with no time, it is never dropped as stale
