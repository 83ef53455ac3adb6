"""NumPy's values, recognized without importing NumPy."""

from typing import Any


def is_numpy(value: Any) -> bool:
    """Whether it is a NumPy number or string, or an array of them. `tolist` makes it Python's."""
    # Times are left out, because some of them would become plain ints. A long double stays itself.
    is_numpys = type(value).__module__ == "numpy" and hasattr(value, "dtype")
    return is_numpys and value.dtype.kind in "biufSU" and value.dtype.char != "g"
