"""Choosing a key's partition: by a hash of its bytes, or by range for a total order."""

import operator
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from zlib import crc32

from podreduce.common.messages import brief
from podreduce.errors import BadPair
from podreduce.shuffle import core


def partitioner(
    reducers: int,
    boundaries: Sequence[bytes] | None,
    partition_by: Callable[[Any], Any] | None,
    partition_of: Callable[[Any], int] | None,
) -> Callable[[Any], int] | None:
    """Returns the function from a key to its partition, or None if the key's own bytes decide.

    In that case the C core's table computes `partition_of_bytes` by itself.
    """
    if partition_of is not None:

        def checked(key: Any) -> int:
            partition = operator.index(partition_of(key))
            if not 0 <= partition < reducers:
                raise BadPair(f"{brief(key)} was sent to partition {partition} of {reducers}.")
            return partition

        return checked
    if partition_by is None:
        return None
    return lambda key: partition_of_bytes(core.encode_key(partition_by(key)), reducers, boundaries)


def partition_of_bytes(key: bytes, reducers: int, boundaries: Sequence[bytes] | None) -> int:
    if boundaries is not None:
        return bisect_right(boundaries, key)
    # A CRC is linear, so keys with a pattern would give partitions with one; the product mixes it.
    return (crc32(key) * 0x9E3779B1 & 0xFFFFFFFF) * reducers >> 32


def choose_boundaries(samples: Iterable[tuple[bytes, float]], reducers: int) -> list[bytes]:
    """Returns the first key of each partition but the first, from (encoded key, weight) samples."""
    weights: defaultdict[bytes, float] = defaultdict(float)
    for key, weight in samples:
        weights[key] += weight
    share = _fair_share([weight for weight in weights.values() if weight], reducers)
    left = sum(min(weight, share) for weight in weights.values())
    boundaries: list[bytes] = []
    filled = 0.0
    for key in sorted(weights):
        weight = min(weights[key], share)
        partitions_left = reducers - len(boundaries)
        is_full = weight == share or filled + weight / 2 > left / partitions_left
        if filled and is_full and partitions_left > 1:
            boundaries.append(key)
            left -= filled
            filled = 0.0
        filled += weight
    return boundaries


def _fair_share(weights: list[float], partitions: int) -> float:
    """Returns a partition's weight, after each key too heavy to share one has got its own."""
    total = sum(weights)
    for weight in sorted(weights, reverse=True)[:-1]:
        if partitions == 1 or weight <= total / partitions:
            break
        total -= weight
        partitions -= 1
    return total / partitions
