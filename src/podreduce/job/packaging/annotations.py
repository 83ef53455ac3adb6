"""Pickling the types that a notebook's annotations name, which cloudpickle cannot send by itself.

Aliases are pickled by a name that only the notebook has. From Python 3.14, an annotation is
evaluated only when it is read, and may name something that never exists.
"""

import sys
import typing
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_ALIAS: Any = getattr(typing, "TypeAliasType", ())  # from Python 3.12
NAMED_TYPES: tuple[Any, ...] = (typing.NewType, _ALIAS)


def reduce_annotation(value: Any) -> Any:
    """What `__reduce__` would return to send the value whole, or None if it is no such type."""
    if isinstance(value, typing.ForwardRef):
        return typing.ForwardRef, (value.__forward_arg__,)
    if not isinstance(value, NAMED_TYPES) or value.__module__ != "__main__":
        return None
    if isinstance(value, typing.NewType):
        return typing.NewType, (value.__name__, value.__supertype__)
    try:
        meaning = value.__value__
    except NameError:
        meaning = Any
    if value.__type_params__:
        return _generic_alias, (value.__name__, meaning, value.__type_params__)
    # The meaning comes afterwards, since it may contain the alias.
    box: list[object] = []
    return _lazy_alias, (value.__name__, box), (box, meaning), None, None, _fill


def _generic_alias(name: str, meaning: object, parameters: tuple[object, ...]) -> Any:
    return _ALIAS(name, meaning, type_params=parameters)


def _lazy_alias(name: str, box: list[object]) -> Any:
    """Only the `type` statement makes an alias whose meaning is looked up later."""
    scope: dict[str, Any] = {"__name__": "__main__", "__box__": box}
    exec(f"type {name} = __box__[0]", scope)
    return scope[name]


def _fill(alias: object, state: tuple[list[object], object]) -> None:
    box, meaning = state
    box.append(meaning)


@contextmanager
def readable_annotations(function: Any) -> Iterator[None]:
    """Inside the block, a function whose annotations cannot be evaluated has them as strings."""
    deferred = None
    if sys.version_info >= (3, 14):
        import annotationlib

        try:
            annotationlib.get_annotations(function)
        except Exception:  # an annotation is any expression
            deferred = function.__annotate__
            as_text = annotationlib.get_annotations(function, format=annotationlib.Format.STRING)
            function.__annotations__ = as_text
    try:
        yield
    finally:
        if deferred:
            function.__annotate__ = deferred
