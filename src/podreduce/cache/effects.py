"""Which top-level statements of the job's modules may change something besides their own names.

`CUT = 0.5` counts only for the functions that name `CUT`. `random.seed(1)` changes what no digest
of values would show, so it counts for all of them, with what it names and reads.
"""

import ast
import builtins
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

# Calling these, or what is in them, only makes a value.
_HARMLESS = (
    *("abc", "argparse", "collections", "contextlib", "copy", "csv.DictReader", "csv.reader"),
    *("dataclasses", "datetime", "decimal.Decimal", "enum", "fractions", "functools", "hashlib"),
    *("itertools", "json", "logging.getLogger", "math", "operator", "os.environ.get", "os.getenv"),
    *("os.path", "pathlib", "podreduce", "posixpath", "random.Random", "re", "string", "struct"),
    *("textwrap", "tomllib", "typing", "_functools", "_operator", "_struct", "numpy.array"),
    *("pyarrow.schema", "pyarrow.field", "pyarrow.struct", "pyarrow.list_", "pyarrow.string"),
    *("pyarrow.int32", "pyarrow.int64", "pyarrow.float32", "pyarrow.float64", "pyarrow.bool_"),
    *("numpy.dtype", "numpy.int32", "numpy.int64", "numpy.float32", "numpy.float64"),
    *("annotated_types", "attr", "attrs", "msgspec", "pydantic", "typing_extensions"),
)
_POWERFUL = {"exec", "eval", "setattr", "delattr", "__import__", "globals", "vars"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Effects:
    """Finds the statements with side effects. `trees` are those of the user's loaded modules."""

    def __init__(self, trees: Mapping[ModuleType, ast.Module]) -> None:
        self._trees = trees
        self._by_name = {module.__name__: module for module in trees}
        self._followed: set[ast.AST] = set()

    def statements(self, module: ModuleType) -> Iterator[ast.stmt]:
        for statement in _at_import(self._trees[module]):
            self._followed = set()
            if any(self._at_top(node, module) for node in _run_with(statement)):
                yield statement

    def _at_top(self, node: ast.AST, module: ModuleType) -> bool:
        match node:
            case ast.Expr(ast.Call(ast.Name("print"), _, [])) if "print" not in vars(module):
                return False
            case ast.Expr(ast.Call()) | ast.AugAssign():
                return True
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                return True
        return self._anywhere(node, module)

    def _anywhere(self, node: ast.AST, module: ModuleType) -> bool:
        match node:
            case ast.Import(aliases):
                return any(self._is_a_library(alias.name) for alias in aliases)
            case ast.ImportFrom(str(name), _, 0):
                return self._is_a_library(name)
            case ast.Call(function):
                return self._calling(function, module)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return any(self._calling(each, module) for each in node.decorator_list)
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                return _dotted(node)[0] in vars(module)
        return False

    def _is_a_library(self, name: str) -> bool:
        """Importing one may register a plugin, or read its settings."""
        top = name.partition(".")[0]
        is_own = any(each.partition(".")[0] == top for each in self._by_name)
        return not (top in sys.stdlib_module_names or top == "podreduce" or is_own)

    def _calling(self, function: ast.expr, module: ModuleType) -> bool:
        first, *rest = _dotted(function)
        if first not in vars(module):
            return first in _POWERFUL and hasattr(builtins, first)
        value = vars(module)[first]
        while rest and isinstance(value, ModuleType) and value.__name__ in self._by_name:
            value = getattr(value, rest.pop(0), None)
        if isinstance(value, ModuleType):
            return not _is_harmless([value.__name__, *rest])
        kind: Any = value if isinstance(value, type | FunctionType) else type(value)
        kind = getattr(value, "__wrapped__", kind) if callable(value) else kind
        if home := self._by_name.get(kind.__module__):
            return self._running(kind.__name__, home)
        if callable(value):
            return not _is_harmless([str(getattr(value, "__module__", "")), first, *rest])
        return kind.__module__ != "builtins" and not _is_harmless([kind.__module__])

    def _running(self, name: str, module: ModuleType) -> bool:
        """A function of the user's, or any method of a class."""
        for node in ast.walk(self._trees[module]):
            if getattr(node, "name", None) == name and node not in self._followed:
                self._followed.add(node)
                bodies = (getattr(each, "body", ()) for each in (node, *getattr(node, "body", ())))
                run = (n for body in bodies for each in body for n in _run_with(each))
                if any(self._anywhere(each, module) for each in run):
                    return True
        return False


def _is_harmless(names: list[str]) -> bool:
    return f"{'.'.join(names)}.".startswith(tuple(f"{each}." for each in _HARMLESS))


def _dotted(node: ast.AST) -> list[str]:
    """The names in `a.b[0].c`. The first is empty if it starts with anything but a name."""
    match node:
        case ast.Name(name):
            return [name]
        case ast.Attribute(inner, name):
            return [*_dotted(inner), name]
        case ast.Subscript(inner):
            return _dotted(inner)
    return [""]


def _at_import(tree: ast.Module) -> Iterator[ast.stmt]:
    for node in tree.body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from node.orelse
        else:
            yield node


def _run_with(node: ast.AST) -> Iterator[ast.AST]:
    """The node and all within it, except the bodies of the functions that it defines."""
    yield node
    for field, value in ast.iter_fields(node):
        if not (field == "body" and isinstance(node, _DEFINITIONS)):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from _run_with(child)
