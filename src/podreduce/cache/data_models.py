"""What counts of a class that pydantic, msgspec or `typing` has made from a user's declaration.

Such a class holds what was declared, and also what the library has compiled from that. The compiled
parts may hold memory addresses, so only the declared ones go into a digest. Libraries are known by
their names here, since a task must not import them for this.
"""

from operator import attrgetter
from typing import Any

import msgspec

# What any other metaclass makes may differ each time, or lie outside the class.
_METACLASSES = {
    *("builtins.type", "abc.ABCMeta", "enum.EnumType"),
    *("typing._ProtocolMeta", "typing._TypedDictMeta"),
    *("typing_extensions._ProtocolMeta", "typing_extensions._TypedDictMeta"),
    *("msgspec._core.StructMeta", "pydantic._internal._model_construction.ModelMetaclass"),
}
_COMPILED = {
    *("__pydantic_core_schema__", "__pydantic_validator__", "__pydantic_serializer__"),
    *("__pydantic_setattr_handlers__", "__pydantic_parent_namespace__", "__msgspec_cache__"),
}
_VALIDATORS = {"SchemaValidator", "SchemaSerializer", "MockValSer"}
_OF_A_STRUCT = (
    "__struct_fields__",
    "__struct_encode_fields__",
    "__struct_defaults__",
    "__match_args__",
)
_PARTS = {
    "msgspec.Meta": tuple(name for name in dir(msgspec.Meta) if name[0] != "_"),
    "msgspec._core.Factory": ("factory",),
    "pydantic._internal._decorators.Decorator": ("cls_var_name", "func", "info"),
    "pydantic._internal._validate_call.ValidateCallWrapper": (
        *("function", "validate_return", "config_wrapper.config_dict"),
    ),
    "pydantic.type_adapter.TypeAdapter": ("_type", "_config"),
}


def members_of(kind: type) -> dict[str, object] | None:
    """The members that say all about a class. None if they may not."""
    if _name_of(type(kind)) not in _METACLASSES or _is_declared_elsewhere(kind):
        return None
    members = {name: each for name, each in vars(kind).items() if name not in _COMPILED}
    if "__pydantic_fields__" in members:
        members.pop("__signature__", None)
    if issubclass(kind, msgspec.Struct):
        config = kind.__struct_config__
        settings = {name: getattr(config, name) for name in dir(config) if name[0] != "_"}
        members |= {name: getattr(kind, name) for name in _OF_A_STRUCT}
        members["__struct_config__"] = settings
    return members


def parts_of(value: object) -> list[object] | None:
    """What counts of an object of these libraries, if that is not what it is pickled as."""
    names = _PARTS.get(_name_of(type(value)))
    if names is None or isinstance(getattr(value, "_type", None), str):  # as `TypeAdapter("Row")`
        return None
    return [attrgetter(name)(value) for name in names]


def is_compiled(value: object) -> bool:
    return type(value).__name__ in _VALIDATORS and type(value).__module__.startswith("pydantic")


def has_type_arguments(kind: type) -> bool:
    """pydantic puts `RootModel[Row]` in its own module, though `Row` is the user's."""
    return bool(vars(kind).get("__pydantic_generic_metadata__", {}).get("origin"))


def _is_declared_elsewhere(kind: Any) -> bool:
    """pydantic may read the source for docstrings, or a function's variables for a quoted type."""
    config = getattr(kind, "model_config", None) or getattr(kind, "__pydantic_config__", None)
    if isinstance(config, dict) and config.get("use_attribute_docstrings"):
        return True
    is_local = "<locals>" in kind.__qualname__
    return is_local and bool(getattr(kind, "__pydantic_parent_namespace__", None))


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
