"""Reading a job's pickles only to show them, without running any of its code."""

import io
import pickle
from collections.abc import Iterator
from typing import Any

_OF_NUMPY = {"scalar", "_reconstruct", "_frombuffer"}
_PLAIN = {
    "builtins": {"set", "frozenset", "bytearray", "complex", "int", "list", "dict"},
    "collections": {"Counter", "OrderedDict", "defaultdict"},
    "datetime": {"date", "time", "datetime", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "uuid": {"UUID"},
    "numpy": {"dtype", "ndarray"},
    **{f"numpy.{core}.multiarray": _OF_NUMPY for core in ("core", "_core")},
    **{f"numpy.{core}.numeric": _OF_NUMPY for core in ("core", "_core")},
    "pyarrow.lib": {
        *("_reconstruct_table", "_reconstruct_record_batch", "_restore_array", "chunked_array"),
        *("py_buffer", "schema", "field", "type_for_alias", "binary", "decimal128", "timestamp"),
        *("dictionary", "list_", "large_list", "map_", "struct"),
    },
}


def plain_values(pickles: bytes) -> Iterator[Any]:
    """Of pickles that follow one another. An object of any other class shows as its name."""
    file = io.BytesIO(pickles)
    try:
        while file.tell() < len(pickles):
            yield _PlainUnpickler(file).load()
    except Exception:  # a plain class has refused a placeholder, as a datetime does for its zone
        yield _Placeholder()


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str, /) -> Any:
        if name in _PLAIN.get(module, ()):
            return super().find_class(module, name)
        return type(name, (_Placeholder,), {"name": name})


class _Placeholder:
    name = "object"

    def __init__(self, *_: object, **__: object) -> None:
        pass

    __setstate__ = __setitem__ = __call__ = append = extend = __init__

    def __str__(self) -> str:
        return f"<{type(self).name}>"
