"""Which of a job's source some of its functions could depend on.

That is all of it, without comments, except what never runs for them: the main guard, and the
top-level functions that neither they nor any code that runs at import can reach by name.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

# Passing a step's function to one of these does not call it.
_STEP_MAKERS = {"Job", "then", "batched", "tables", "concurrent", "per_task"}
# Code that uses one of these names or attributes could reach any function.
_LOOK_UPS = {"attrgetter", "methodcaller", "import_module", "modules", "getmembers", "getsource"}
_DYNAMIC_NAMES = {"eval", "exec", "globals", "locals", "vars", "getattr", "__import__", "builtins"}
_DYNAMIC_NAMES |= {*_LOOK_UPS, "__builtins__", "runpy"}
_DYNAMIC_ATTRIBUTES = {
    *_LOOK_UPS,
    "__dict__",
    "__getattribute__",
    "__globals__",
    "f_globals",
    "steps",
}
ANYTHING = "*"
_DOTTED = re.compile(r"\w+([.:]\w+)+")


class _Statement(NamedTuple):
    file: str
    needed_for: frozenset[str] | None  # the names that it defines, if it does nothing else
    text: str
    mentions: frozenset[str]


class ParsedModule:
    """`step_functions` are the names of all steps' functions."""

    def __init__(self, trees: Mapping[str, ast.Module], step_functions: Collection[str]) -> None:
        self._step_functions = step_functions
        self._whole = [
            self._read(file, node) for file, tree in trees.items() for node in _at_import(tree)
        ]
        for tree in trees.values():
            _blank_reducers(tree)
        self._without_reducers = [
            self._read(file, node) for file, tree in trees.items() for node in _at_import(tree)
        ]

    def reached_from(self, names: Collection[str], with_reducers: bool) -> dict[str, list[str]]:
        """Each file's statements that count."""
        statements = self._whole if with_reducers else self._without_reducers
        definitions: dict[str, list[str]] = defaultdict(list)
        waiting, reached = list(names), set()
        for statement in statements:
            waiting += statement.mentions if statement.needed_for is None else ()
            for name in statement.needed_for or ():
                definitions[name] += statement.mentions
        while waiting:
            if (name := waiting.pop()) not in reached:
                reached.add(name)
                waiting += definitions[name]
        is_dynamic, texts = ANYTHING in reached, defaultdict(list)
        for statement in self._whole if is_dynamic else statements:
            if is_dynamic or statement.needed_for is None or statement.needed_for & reached:
                texts[statement.file].append(statement.text)
        return texts

    def _read(self, file: str, node: ast.stmt) -> _Statement:
        return _Statement(
            file, _only_defines(node), ast.dump(node), frozenset(self._mentions(node))
        )

    def _mentions(self, top: ast.AST) -> Iterator[str]:
        passed_over: set[ast.AST] = set()
        for node in ast.walk(top):  # a call comes before its arguments
            match node:
                case ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), *_]):
                    passed_over.add(node.func)
                    yield name
                case ast.Call() if _last_name(node.func) in _STEP_MAKERS:
                    passed_over.update(
                        a for a in _arguments(node) if _last_name(a) in self._step_functions
                    )
                case ast.Name(name) | ast.alias(name, str()) if node not in passed_over:
                    yield ANYTHING if name in _DYNAMIC_NAMES else name
                case ast.Attribute(attr=name) if node not in passed_over:
                    yield ANYTHING if name in _DYNAMIC_ATTRIBUTES else name
                case ast.Constant(str(text)) if _DOTTED.fullmatch(text):
                    yield from re.split("[.:]", text)


def _at_import(tree: ast.Module) -> Iterator[ast.stmt]:
    for node in tree.body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from node.orelse
        else:
            yield node


def _only_defines(node: ast.stmt) -> frozenset[str] | None:
    """None for a statement that may do more at import than define names."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            header = [node.args, *filter(None, [node.returns])]
            calls = any(
                isinstance(n, ast.Call | ast.NamedExpr) for part in header for n in ast.walk(part)
            )
            is_inert = not (calls or node.decorator_list or node.name.startswith("__"))
            return frozenset([node.name]) if is_inert else None
        case ast.Import(aliases):
            tops = [alias.name.partition(".")[0] for alias in aliases]
        case ast.ImportFrom(str(module), aliases, 0) if (
            module != "__future__" and aliases[0].name != "*"
        ):
            tops = [module.partition(".")[0]]
        case _:
            return None
    names = frozenset(alias.asname or alias.name.partition(".")[0] for alias in aliases)
    return names if sys.stdlib_module_names.issuperset(tops) else None


def _blank_reducers(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _last_name(node.func) in ("Job", "then"):
            for keyword in node.keywords:
                if keyword.arg == "reduce" and isinstance(
                    keyword.value, ast.Name | ast.Attribute | ast.Lambda
                ):
                    keyword.value = ast.Constant(None)


def _arguments(call: ast.Call) -> Iterator[ast.expr]:
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        yield from argument.values if isinstance(argument, ast.Dict) else [argument]


def _last_name(node: ast.expr) -> str | None:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", None)
