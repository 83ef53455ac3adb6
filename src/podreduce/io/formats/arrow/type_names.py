"""Arrow types as text for a command line: `double`, `list_(string)`, `timestamp('us', 'UTC')`."""

import ast
from typing import Any

_CONSTRUCTORS = (
    "binary",
    "decimal128",
    "decimal256",
    "dictionary",
    "duration",
    "large_list",
    "list_",
    "map_",
    "struct",
    "time32",
    "time64",
    "timestamp",
)


def type_name(kind: Any) -> str:
    """Returns the pyarrow call that makes the type, without `pa.`, for `parse_type` to read."""
    from pyarrow import types

    if types.is_struct(kind):
        return f"struct({{{', '.join(f'{f.name!r}: {type_name(f.type)}' for f in kind)}}})"
    if types.is_map(kind):
        return f"map_({type_name(kind.key_type)}, {type_name(kind.item_type)})"
    if types.is_dictionary(kind):
        return f"dictionary({type_name(kind.index_type)}, {type_name(kind.value_type)})"
    if hasattr(kind, "value_type"):
        size = f", {kind.list_size}" if types.is_fixed_size_list(kind) else ""
        name = "large_list" if types.is_large_list(kind) else "list_"
        return f"{name}({type_name(kind.value_type)}{size})"
    if hasattr(kind, "unit"):
        zone = f", {kind.tz!r}" if getattr(kind, "tz", None) else ""
        return f"{str(kind).partition('[')[0]}({kind.unit!r}{zone})"
    if types.is_fixed_size_binary(kind):
        return f"binary({kind.byte_width})"
    return str(kind).partition("[")[0]


def parse_type(text: str) -> Any:
    """Parses a type's name without running any of it. Raises `ValueError` if it is not valid."""
    import pyarrow as pa

    try:
        if isinstance(kind := _parsed(ast.parse(text.strip(), mode="eval").body), pa.DataType):
            return kind
    except (SyntaxError, TypeError, ValueError):
        pass
    raise ValueError(f"{text!r} is not a type; write one such as double, string or 'list_(int64)'")


def _parsed(node: ast.expr | None) -> Any:
    import pyarrow as pa

    match node:
        case ast.Name(name):
            return pa.type_for_alias(name)
        case ast.Call(ast.Name(name), arguments, []) if name in _CONSTRUCTORS:
            return getattr(pa, name)(*map(_parsed, arguments))
        case ast.Dict(names, kinds):
            return dict(zip(map(_parsed, names), map(_parsed, kinds), strict=True))
        case ast.Constant(value):
            return value
    raise ValueError
