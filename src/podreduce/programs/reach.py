"""Which of the user's globals some functions can reach, judged by the names in their code."""

import dis
import gc
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from podreduce.programs.sources import is_own

_MOST_OBJECTS = 200_000  # a large table of data is not searched to its end for functions
_STORES = ("STORE_NAME", "STORE_GLOBAL", "STORE_ATTR")


class Reach:
    """An owner is a module or a class."""

    def __init__(self, passed_over: Iterable[object] = ()) -> None:
        self.values: dict[tuple[Any, str], Any] = {}  # by owner and name
        self.mentioned: set[str] = set()
        self.assigned: set[str] = set()
        self.modules: set[ModuleType] = set()
        self._seen = {id(each): each for each in passed_over}
        self._waiting: list[object] = []

    def add(self, value: object) -> None:
        self._waiting.append(value)
        self._search()

    def add_code(self, code: CodeType, module: ModuleType) -> None:
        self._read(code, module)
        self._search()

    def _search(self) -> None:
        while self._waiting:
            value = self._waiting.pop()
            if gc.is_tracked(value) and id(value) not in self._seen:
                self._seen[id(value)] = value
                self._enter(value)

    def _enter(self, value: object) -> None:
        if isinstance(value, FunctionType):
            module = sys.modules.get(value.__globals__.get("__name__", ""))
            if module and is_own(module):
                self._read(value.__code__, module)
            self._waiting += [value.__closure__, value.__defaults__, value.__kwdefaults__]
        elif isinstance(value, type):
            if is_own(sys.modules.get(value.__module__)):
                self._note(value, [name for name in vars(value) if not name.startswith("_abc_")])
                self._waiting += value.__bases__
        elif not isinstance(value, ModuleType) and len(self._seen) < _MOST_OBJECTS:
            self._waiting += gc.get_referents(value)

    def _read(self, code: CodeType, module: ModuleType) -> None:
        codes = list(_with_inner(code))
        names = {name for each in codes for name in each.co_names}
        self.mentioned |= names
        for each in codes:
            self.assigned |= {i.argval for i in dis.get_instructions(each) if i.opname in _STORES}
        modules, seen = [module, *filter(None, map(sys.modules.get, names))], set()
        while modules:
            if (each_module := modules.pop()) not in seen and is_own(each_module):
                seen.add(each_module)
                found = self._note(each_module, names & vars(each_module).keys())
                modules += [value for value in found if isinstance(value, ModuleType)]
        self.modules |= seen

    def _note(self, owner: Any, names: Iterable[str]) -> list[Any]:
        found = {(owner, name): vars(owner)[name] for name in names}
        self.values |= found
        self._waiting += found.values()
        return list(found.values())


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)
