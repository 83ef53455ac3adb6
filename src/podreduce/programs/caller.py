"""What the program that starts a job has changed since its modules were imported.

A task imports those modules again, but never runs the main guard or the functions that it calls.
"""

import ast
import inspect
import sys
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePath
from types import ModuleType, SimpleNamespace
from typing import Any

from podreduce.model.step import Step
from podreduce.programs.reach import Reach
from podreduce.programs.sources import file_of, is_own

_SCALARS = (str, bytes, int, float, type(None))
_UNCHANGING = (*_SCALARS, tuple, frozenset, PurePath, ModuleType, type)
_CONTAINERS = (dict, list, set, SimpleNamespace)
_DYNAMIC = frozenset({"globals", "setattr", "exec"})


class Caller:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.job = Reach()
        self.job.add(steps)
        functions = [function for step in steps for function in step.functions()]
        self._code = Reach(passed_over=[*steps, *functions])
        self._literals = cache(_literals_of)
        for frame in (each.frame for each in inspect.stack(0)):
            module = sys.modules.get(frame.f_globals.get("__name__", ""))
            if module and is_own(module):
                path = file_of(module) if frame.f_code.co_name == "<module>" else None
                guard = _main_guard(path) if path else []
                if guard:
                    self._code.add_code(compile(ast.Module(guard, []), "", "exec"), module)
                elif not path or module not in self.job.modules:
                    self._code.add_code(frame.f_code, module)

    def has_assigned(self, name: str) -> bool:
        return name in self._code.assigned

    def changed_values(self) -> dict[tuple[Any, str], Any]:
        """The job's globals that may have been changed, by their module or class and their name."""
        is_dynamic = not _DYNAMIC.isdisjoint(self._code.mentioned)
        handled = {id(value) for value in self._code.values.values()}
        return {
            (owner, name): value
            for (owner, name), value in self.job.values.items()
            if not name.startswith("__") and (isinstance(owner, type) or file_of(owner))
            if self.is_surely_changed(owner, name, value)
            or (_is_data(value) and id(value) in handled and not isinstance(value, _UNCHANGING))
            or (is_dynamic and _is_data(value))
        }

    def is_surely_changed(self, owner: Any, name: str, value: Any) -> bool:
        if self.has_assigned(name):
            return True
        if not (isinstance(owner, ModuleType) and isinstance(value, _SCALARS)):
            return False
        # This catches a change by code that is no longer on the stack, such as an earlier cell.
        return name not in self.job.assigned and self._literals(owner).get(name, value) != value

    def must_carry(self, owner: Any, name: str, value: Any) -> bool:
        """A client or a model that the caller only uses is made again by each task."""
        if self.is_surely_changed(owner, name, value):
            return name not in self.job.assigned  # or the job makes it itself, on first use
        is_set_up = not self._code.assigned.isdisjoint(getattr(value, "__dict__", ()))
        return isinstance(value, _CONTAINERS) or is_set_up


def _is_data(value: object) -> bool:
    is_code = inspect.isroutine(value) or isinstance(value, ModuleType | type | property)
    return not is_code and not hasattr(value, "__wrapped__")


def _main_guard(path: Path) -> list[ast.stmt]:
    guards = (node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.If))
    tests = ((ast.unparse(guard.test), guard) for guard in guards)
    return [
        statement
        for test, guard in tests
        if "__name__" in test and "__main__" in test
        for statement in (guard.orelse if "!=" in test else guard.body)
    ]


def _literals_of(module: ModuleType) -> dict[str, object]:
    """The globals that the module's file sets once, to a constant."""
    path = file_of(module)
    tree = ast.parse(path.read_bytes() if path else b"")
    stores = Counter(
        node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and type(node.ctx) is ast.Store
    )
    return {
        target.id: node.value.value
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Constant)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if isinstance(target, ast.Name) and stores[target.id] == 1
    }
