"""Which columns a map can ask its rows for, told from its bytecode.

Only three uses of a row are understood, each with a literal name: `row["x"]`, `row.get("x")` and
`"x" in row`. Any other, and any instruction that is not known here, means the whole row.

If the step needs only some columns of its values, as an aggregate may, the map may also give the
pair `(key, row)`.
"""

import dis
import re
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

# With these, code can reach a variable without naming it.
_INTROSPECTION = frozenset(
    {"locals", "vars", "eval", "exec", "breakpoint", "set_trace", "f_locals", "currentframe"}
    | {"_getframe", "stack", "__closure__"}
)
_WITHOUT_EFFECT = ("NOP", "EXTENDED_ARG", "PRECALL", "NOT_TAKEN")
_LOADS = ("LOAD_FAST", "LOAD_DEREF")
_SIMPLE_VALUES = (*_LOADS, "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT", "LOAD_GLOBAL")
_EMPTY_VALUES = ("BUILD_LIST", "BUILD_MAP")
_VARIABLE_OPCODES = frozenset(dis.haslocal + dis.hasfree)


class _Op(NamedTuple):
    name: str
    argument: Any
    is_jumped_to: bool = False
    names_a_variable: bool = False


class _Doubt(Exception):
    pass


def used_columns(mapper: object, of_values: Sequence[str] | None = None) -> list[str] | None:
    """None if the map may need the whole row. `of_values` is all that is used of its values."""
    function, position = (mapper.__func__, 2) if isinstance(mapper, MethodType) else (mapper, 1)
    if not isinstance(function, FunctionType) or function.__code__.co_argcount <= position:
        return None
    try:
        code = function.__code__
        return list(dict.fromkeys(_columns_in(code, code.co_varnames[position], of_values)))
    except _Doubt:
        return None


def _columns_in(code: CodeType, row: str, of_values: Sequence[str] | None) -> Iterator[str]:
    texts = (each for each in code.co_consts if isinstance(each, str))
    # pandas finds "@row" in its caller's frame.
    if _INTROSPECTION.intersection(code.co_names) or any(f"@{row}" in text for text in texts):
        raise _Doubt
    ops = list(_ops_of(code))
    for at, op in enumerate(ops):
        if op.names_a_variable and op.argument == row and not _only_shares(code, ops, at):
            if of_values is not None and _is_given_as_value(ops, at):
                yield from of_values
            else:
                yield _column_at(ops, at)
    for inner in code.co_consts:  # comprehensions, lambdas and inner functions
        if isinstance(inner, CodeType) and row in inner.co_freevars:
            yield from _columns_in(inner, row, None)


def _only_shares(code: CodeType, ops: Sequence[_Op], at: int) -> bool:
    """Whether it handles the cell that holds the row for inner functions, and not the row."""
    is_in_a_cell = ops[at].argument in code.co_cellvars + code.co_freevars
    return is_in_a_cell and ops[at].name in ("MAKE_CELL", "LOAD_CLOSURE", "LOAD_FAST")


def _is_given_as_value(ops: Sequence[_Op], at: int) -> bool:
    """Whether this is the row in `yield key, row` or `return [(key, row)]`."""
    match [op[:2] for op in ops[at : at + 4]]:
        case [(load, _), ("BUILD_TUPLE", 2), ("YIELD_VALUE", _), *_]:
            return load in _LOADS
        case [(load, _), ("BUILD_TUPLE", 2), ("BUILD_LIST", 1), ("RETURN_VALUE", _)]:
            return load in _LOADS
    return False


def _column_at(ops: Sequence[_Op], at: int) -> str:
    if ops[at].name not in _LOADS:
        raise _Doubt
    match [op[:2] for op in ops[at + 1 : at + 5]]:
        case [("LOAD_CONST", str(name)), ("BINARY_SUBSCR", _), *_]:
            return name
        case [("LOAD_METHOD", "get"), ("LOAD_CONST", str(name)), ("CALL", 1), *_]:
            return name
        case [("LOAD_METHOD", "get"), ("LOAD_CONST", str(name)), (default, size), ("CALL", 2)] if (
            default in _SIMPLE_VALUES or (default in _EMPTY_VALUES and size == 0)
        ):
            return name
        case [("CONTAINS_OP", _), *_] if not ops[at].is_jumped_to:
            kind, tested = ops[at - 1][:2]
            if kind == "LOAD_CONST" and isinstance(tested, str):
                return tested
    raise _Doubt


def _ops_of(code: CodeType) -> Iterator[_Op]:
    """The instructions, with what later Pythons have joined or renamed as 3.11 has it."""
    is_jumped_to = False
    for each in dis.get_instructions(code):
        name, is_jumped_to = each.opname, is_jumped_to or each.is_jump_target
        if name in _WITHOUT_EFFECT:
            continue
        if each.opcode in _VARIABLE_OPCODES:
            name = re.sub("_BORROW|_CHECK", "", name)
            is_pair = isinstance(each.argval, tuple)
            kinds = re.findall("[A-Z]+_FAST", name) if is_pair else [name]
            for kind, variable in zip(
                kinds, each.argval if is_pair else [each.argval], strict=True
            ):
                yield _Op(kind, variable, is_jumped_to, names_a_variable=True)
        elif name == "BINARY_OP" and each.argrepr == "[]":
            yield _Op("BINARY_SUBSCR", None)
        elif name == "LOAD_ATTR" and "NULL|self" in each.argrepr:
            yield _Op("LOAD_METHOD", each.argval)
        elif name == "LOAD_GLOBAL" and "NULL" in each.argrepr:  # it is about to be called
            yield _Op("LOAD_FUNCTION", each.argval)
        else:
            yield _Op(name, each.argval)
        is_jumped_to = False
