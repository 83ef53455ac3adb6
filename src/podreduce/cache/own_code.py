"""Which of the loaded modules are the user's own, and what their text names."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from types import ModuleType

from podreduce.job.packaging.loading import MODULE_NAME
from podreduce.job.packaging.sources import is_installed
from podreduce.spec.entry_point import CARRIED_FILE
from podreduce.workdir.access import LocalFolders

LARGEST_SCRIPT = 1 << 20


class OwnCode:
    """The user's modules that loading the job has imported."""

    def __init__(self, local: LocalFolders) -> None:
        self.names: set[str] = set()
        self.folder = str(local.root)
        self._local = local

    def is_own_module(self, name: str | None) -> bool:
        """Also one that was imported since, or whose functions came from a notebook."""
        if name == "__main__" or name in self.names:
            return True
        file = getattr(sys.modules.get(name or ""), "__file__", None)
        return bool(file) and not str(name).startswith("podreduce") and self.is_own(str(file))

    def is_own(self, file: str) -> bool:
        is_shipped_package = file.startswith(f"{self._local.packages}/")
        return not (file.startswith("<frozen") or is_shipped_package or is_installed(file))

    @contextmanager
    def loading(self) -> Iterator[None]:
        before = set(sys.modules)
        yield
        files = {n: getattr(sys.modules[n], "__file__", None) for n in sys.modules.keys() - before}
        self.names = {name for name, file in files.items() if file and self.is_own(file)}
        self.names |= {MODULE_NAME} & sys.modules.keys()

    @property
    def modules(self) -> list[ModuleType]:
        return list(dict.fromkeys(filter(None, map(sys.modules.get, sorted(self.names)))))

    @cached_property
    def files(self) -> set[str]:
        """Their files, and the pickle of the values that came from the calling program."""
        files = (getattr(module, "__file__", None) for module in self.modules)
        return {*map(os.path.abspath, filter(None, files)), str(self._local.code / CARRIED_FILE)}

    @cached_property
    def words(self) -> set[str]:
        return {word for path in self.files for word in words_in(path)}

    def may_be_imported_by(self, path: str) -> bool:
        """Importing a module that is already loaded reads no file, and raises no event."""
        parts = {part for name in self.names for part in name.split(".")}
        return self.is_own(path) and not parts.isdisjoint(words_in(path))


def words_in(path: str | Path) -> set[str]:
    with suppress(OSError):
        return set(re.findall(r"\w+", Path(path).read_text("latin-1"), re.ASCII))
    return set()
