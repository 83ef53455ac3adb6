"""What the program that starts a job has changed since its modules were imported.

A task imports those modules again, but never runs the main guard or the functions that it calls.
"""

import ast
import inspect
import sys
from collections import Counter
from collections.abc import Sequence
from enum import EnumType
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeGuard

from podreduce.job.packaging.process_state import state_of_process
from podreduce.job.packaging.reach import CONTAINERS, DEFAULTS, SCALARS, Reach, mutable_within
from podreduce.job.packaging.sources import file_of, is_own
from podreduce.job.step import Step
from podreduce.spec.entry_point import ProcessState

_DYNAMIC = [{"globals"}, {"setattr"}, {"exec"}, {"vars", "update"}]
_MUTATORS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}
_ARGUMENT_READERS = {"argv", "parse_args", "parse_known_args"}


class Caller:
    """The program that starts a job, as far as its code and its stack show what it has changed."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.job = Reach()
        self.job.add(steps)
        self._functions = [function for step in steps for function in step.functions()]
        self._code = Reach(excluded=[*steps, *self._functions])
        self._literals = cache(_literals_of)
        for frame in (each.frame for each in inspect.stack(0)):
            module = sys.modules.get(frame.f_globals.get("__name__", ""))
            if module and is_own(module):
                path = file_of(module) if frame.f_code.co_name == "<module>" else None
                guard = _main_guard(path) if path else []
                if guard:
                    self._code.add_code(_compiled(guard), module)
                elif not path or module not in self.job.modules:
                    self._code.add_code(frame.f_code, module)
        self._handled = mutable_within(self._code.values.values())

    def process_state(self) -> ProcessState:
        return state_of_process(self.job.strings, self._code.strings)

    def has_assigned(self, name: str) -> bool:
        return name in self._code.assigned

    def handled_steps(self) -> list[Any]:
        """The steps' functions that hold something which may have been changed."""
        return [function for function in self._functions if self._has_handled(function)]

    def changed_values(self) -> dict[tuple[Any, str], Any]:
        """The job's globals that may have been changed, by their owner and their name."""
        is_dynamic = any(names <= self._code.mentioned for names in _DYNAMIC)
        return {
            (owner, name): value
            for (owner, name), value in self.job.values.items()
            if _can_be_set(owner, name, value)
            if self._is_surely_changed(owner, name, value)
            or (_is_data(value) and self._has_handled(value))
            or (_is_data(value) and is_dynamic and not inspect.isfunction(owner))
        }

    def must_carry(self, owner: Any, name: str, value: Any) -> bool:
        if self._is_surely_changed(owner, name, value):
            return name not in self.job.assigned  # or the job makes it itself, on first use
        return self.has_altered(value)

    def has_altered(self, value: Any) -> bool:
        """A client or a model that the caller only uses is made again by each task."""
        code, value = self._code, getattr(value, "__self__", value)
        if not code.assigned_within.isdisjoint(getattr(value, "__dict__", ())):
            return True
        fills = code.sets_items or not _MUTATORS.isdisjoint(code.mentioned)
        return fills and isinstance(value, CONTAINERS) and self._has_handled(value)

    def _has_handled(self, value: object) -> bool:
        return not self._handled.isdisjoint(mutable_within([value]))

    def _is_surely_changed(self, owner: Any, name: str, value: Any) -> bool:
        is_module = isinstance(owner, ModuleType)
        if name in (self._code.assigned if is_module else self._code.assigned_within):
            return True
        module = owner if is_module else sys.modules.get(owner.__module__)
        if module is None or not isinstance(value, SCALARS) or name in self.job.assigned:
            return False
        # This catches a change by code that is no longer on the stack, such as an earlier cell.
        dotted = name if is_module else f"{owner.__qualname__}.{name}"
        return self._literals(module).get(dotted, value) != value


def arguments_for(module: ModuleType | None) -> list[str] | None:
    """The command's arguments, if the script reads them as it loads. A task then needs them too."""
    if module is not sys.modules["__main__"] or not (path := file_of(module)):
        return None
    skipped = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    top = [
        node
        for node in ast.parse(path.read_bytes()).body
        if not (isinstance(node, skipped) or _is_guard(node))
    ]
    reach = Reach()
    reach.add_code(_compiled(top), module)
    return None if _ARGUMENT_READERS.isdisjoint(reach.mentioned) else sys.argv[1:]


def _can_be_set(owner: Any, name: str, value: object) -> bool:
    if name.startswith("__") and name not in DEFAULTS:
        return False
    if isinstance(owner, ModuleType):
        return file_of(owner) is not None
    return not isinstance(owner, EnumType) and not (
        inspect.isdatadescriptor(value) or isinstance(value, cached_property)
    )


def _is_data(value: object) -> bool:
    is_code = inspect.isroutine(value) or isinstance(value, ModuleType | type)
    return not is_code and not hasattr(value, "__wrapped__")


def _compiled(statements: list[ast.stmt]) -> CodeType:
    return compile(ast.Module(statements, []), "", "exec")


def _is_guard(node: ast.stmt) -> TypeGuard[ast.If]:
    test = ast.unparse(node.test) if isinstance(node, ast.If) else ""
    return "__name__" in test and "__main__" in test


def _main_guard(path: Path) -> list[ast.stmt]:
    return [
        statement
        for guard in filter(_is_guard, ast.parse(path.read_bytes()).body)
        for statement in (guard.orelse if "!=" in ast.unparse(guard.test) else guard.body)
    ]


def _literals_of(module: ModuleType) -> dict[str, object]:
    """What the module's file sets once, to a constant. A class's attribute is `Class.name`."""
    path = file_of(module)
    tree = ast.parse(path.read_bytes() if path else b"")
    stores = Counter(
        node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and type(node.ctx) is ast.Store
    )
    classes = {f"{node.name}.": node.body for node in tree.body if isinstance(node, ast.ClassDef)}
    return {
        prefix + target.id: node.value.value
        for prefix, body in {"": tree.body, **classes}.items()
        for node in body
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Constant)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if isinstance(target, ast.Name) and stores[target.id] == 1
    }
