"""Sums of Series and DataFrames, in which booleans count and integers cannot wrap around.

Only a job that yields such values imports this module.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

_SAFE_TO_ADD = 2.0**61


def pandas_sum(first: Any, others: Iterable[Any]) -> Any:
    total = _widened(first)
    for value in others:
        total = _widened(total + _widened(value))
    return total


def _widened(value: Any) -> Any:
    if not hasattr(value, "infer_objects"):
        return value
    if value.ndim == 1:
        return _widened_column(value)
    wide = value.copy(deep=False)
    for position, dtype in enumerate(value.dtypes):
        if dtype.kind in "biuO":
            wide.isetitem(position, _widened_column(value.iloc[:, position]))
    return wide


def _widened_column(column: Any) -> Any:
    if column.dtype == object:  # such as a row of a frame whose columns differ in type
        cells = [
            each.item() if isinstance(each, np.bool_ | np.integer) else each for each in column
        ]
        return type(column)(cells, column.index, object, column.name)
    if column.dtype.kind not in "biu":
        return column
    if np.abs(column.to_numpy(float, na_value=0)).max(initial=0) >= _SAFE_TO_ADD:
        return column.astype(object)
    return column.astype("int64" if isinstance(column.dtype, np.dtype) else "Int64")
