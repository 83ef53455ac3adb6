"""Copying the values that a test gives to `job.test`, since a map may change them."""

import marshal
from collections.abc import Sequence
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any

from podreduce.io.formats import fast_paths

_IMMUTABLE = {NoneType, bool, int, float, str, bytes, Decimal, date, datetime, time, timedelta}
_CONTAINERS = (dict, list, tuple, set, bytearray)


def copies_of(values: Sequence[Any]) -> list[Any]:
    """Copies only what a file could give. A test may give objects that cannot be copied."""
    if set(map(type, values)) == {dict}:
        cells = chain.from_iterable(map(dict.values, values))
        if _IMMUTABLE.issuperset(map(type, cells)):
            return list(map(dict.copy, values))
    return [_deep_copy(value) if isinstance(value, _CONTAINERS) else value for value in values]


def _deep_copy(value: Any) -> Any:
    # Both keep shared parts shared, but marshal is several times faster.
    return marshal.loads(marshal.dumps(value)) if fast_paths.is_plain(value) else deepcopy(value)
