"""Kubernetes quantities, such as `64Mi` and `500m`."""

import math
import re
from decimal import Decimal
from functools import lru_cache

PATTERN = r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$"

_UNITS: dict[str, Decimal] = {
    **{
        unit: Decimal(1000) ** power
        for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)
    },
    **{f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)},
}


def parse_quantity(quantity: int | str) -> Decimal:
    match = re.fullmatch(PATTERN, str(quantity))
    if not match:
        raise ValueError(f"{quantity!r} is not a quantity such as 65536, 64Mi or 1G")
    number, suffix = match.groups("")
    return Decimal(number) * _UNITS[suffix] if suffix in _UNITS else Decimal(number + suffix)


@lru_cache(typed=True)  # the scheduler asks for each attempt that it starts
def to_bytes(quantity: int | str) -> int:
    return math.ceil(parse_quantity(quantity))


def format_bytes(size: int) -> str:
    """The shortest exact quantity."""
    for unit in ("Ti", "Gi", "Mi", "Ki"):
        if size and size % _UNITS[unit] == 0:
            return f"{size // _UNITS[unit]}{unit}"
    return str(size)
