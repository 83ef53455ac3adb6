"""Hearing what the workers read that `multiprocessing` or joblib spawn, which inherit no hooks."""

import json
import multiprocessing
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from podreduce.cache import hooks


class Relay:
    """A listener that travels with each new worker process, and logs its reads for `replay`.

    Starting a worker already counts as reading all code, params and variables.
    """

    def __init__(self, log: Path) -> None:
        self._log = log
        self._told: set[str] = set()

    def follow_workers(self) -> None:
        # Each `Process` copies this, and it is unpickled before the worker's function is.
        vars(multiprocessing.current_process())["_config"][__name__] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_a_worker, (self._log,)

    def replay(self, listener: hooks.Listener) -> None:
        with suppress(FileNotFoundError):
            for method, *arguments in map(json.loads, self._log.read_text().splitlines()):
                getattr(listener, method)(*arguments)

    def _write(self, *event: object) -> None:
        if (line := json.dumps(event)) not in self._told:
            self._told.add(line)
            with suppress(FileNotFoundError), self._log.open("a") as log:  # the attempt is over
                log.write(f"{line}\n")

    def on_file(self, path: str, flags: int = os.O_RDONLY) -> None:
        self._write("on_file", os.path.abspath(path), flags)

    def on_status(self, path: str) -> None:
        self._write("on_status", os.path.abspath(path))

    def on_folder(self, path: str) -> None:
        self._write("on_folder", os.path.abspath(path))

    def on_import(self, name: str) -> None:
        self._write("on_import", name)

    def on_connection(self) -> None:
        self._write("on_connection")

    def on_program(self, arguments: Sequence[str], folder: str | None) -> None:
        self._write("on_program", arguments, os.path.abspath(folder or "."))

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    on_param = on_variable = on_look_up = on_unnamed_class = _ignore


def _in_a_worker(log: Path) -> Relay:
    hooks.listen_for_good(relay := Relay(log))
    return relay
