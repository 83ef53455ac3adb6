"""NumPy's values, recognized without importing NumPy."""

from typing import Any


def is_numpy(value: Any) -> bool:
    """Whether it is a NumPy number or string, or an array of them. `tolist` makes it Python's."""
    # Times are left out, because some of them would become plain ints. A long double stays itself.
    is_numpys = type(value).__module__ == "numpy" and hasattr(value, "dtype")
    return is_numpys and value.dtype.kind in "biufSU" and value.dtype.char != "g"


def is_numpy_number(value: Any) -> bool:
    """Whether it is a real NumPy number or an array of them. Python's numbers count in an array."""
    kind = type(value)
    if kind.__module__ != "numpy" or not hasattr(value, "dtype"):
        return False
    is_plain = not value.ndim or kind.__name__ == "ndarray"  # a matrix has its own arithmetic
    return is_plain and value.dtype.kind in "biufO" and value.dtype.char != "g"
