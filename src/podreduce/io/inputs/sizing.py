"""How many tasks a job gets when its spec does not say."""

from podreduce.errors import LimitExceeded
from podreduce.spec.limits import MAX_PARTITIONS

_MEBIBYTE = 1 << 20
_SMALLEST_SPLIT = _MEBIBYTE
_LARGEST_SPLIT = 256 * _MEBIBYTE  # some seconds of work, so a pod's start is a small share
_CACHED_WAVES = 4
_FEW_REDUCERS = 8
_MOST_DEFAULT_REDUCERS = 5000
_PARTITION_SIZES = ((_MEBIBYTE // 4, 16), (16 * _MEBIBYTE, 64))  # each, up to so many partitions


def default_split_size(total: int, parallelism: int) -> int:
    """The largest split size, up to 256 MiB, that gives full waves of `parallelism` tasks."""
    waves = max(1, divide_up(total, parallelism * _LARGEST_SPLIT))
    return max(_SMALLEST_SPLIT, divide_up(total, parallelism * waves))


def cached_split_size(total: int, parallelism: int) -> int:
    """A smaller split size for a cached job, where one changed file has its shard mapped again."""
    return default_split_size(total, _CACHED_WAVES * parallelism)


def default_reducers(total: int, maps: int) -> int:
    """The number of reducers. It ignores `parallelism`, so every machine writes the same parts."""
    small = min(_FEW_REDUCERS, divide_up(total, 32 * _MEBIBYTE))
    most = min(_MOST_DEFAULT_REDUCERS, MAX_PARTITIONS // maps)
    return max(1, small, min(divide_up(total, _LARGEST_SPLIT), most))


def reducers_in_a_graph(total: int, maps: int, writes_parts: bool) -> int:
    """The number of reducers for a step in a job of several steps.

    It is more than a job of one step gets, since the steps that follow may be fused to the
    reducers. Partitions that become no parts cost little, since small ones share a task. It is a
    power of two, so that it seldom changes as the input grows: a change makes the cache miss.
    """
    if writes_parts:
        wanted = min(_FEW_REDUCERS, divide_up(total, _SMALLEST_SPLIT))
    elif total > _SMALLEST_SPLIT:
        wanted = max(min(most, divide_up(total, share)) for share, most in _PARTITION_SIZES)
    else:
        wanted = 1
    doubled = 1 << (max(wanted, default_reducers(total, maps)) - 1).bit_length()
    return min(doubled, _MOST_DEFAULT_REDUCERS, MAX_PARTITIONS // maps)


def check_partitions(maps: int, reducers: int) -> None:
    if maps * reducers > MAX_PARTITIONS:
        raise LimitExceeded(
            f"{maps:,} map tasks × {reducers:,} reducers is over the limit of {MAX_PARTITIONS:,} "
            "partitions. Raise splitSize or lower reducers."
        )


def divide_up(total: int, share: int) -> int:
    return -(-total // share)
