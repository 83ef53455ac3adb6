"""Aggregate functions. Pass one as a step's `reduce`, or pass a dict of several.

`of` and `by` are a column's name or a function of the value. Left out, they are the value itself.
Aggregates ignore None, as in SQL.

>>> import podreduce as mr
>>> totals = mr.Job(reduce={"orders": mr.agg.count(), "mean": mr.agg.mean("amount")})
>>> totals.test([("ann", {"amount": 3}), ("ann", {"amount": 4}), ("ann", {"amount": None})])
[('ann', {'orders': 3, 'mean': 3.5})]
"""

from podreduce.job import aggregates
from podreduce.job.aggregates import Aggregate, Of

__all__ = ["count", "count_distinct", "first", "max", "mean", "min", "quantile", "sum", "top"]


def count(of: Of = None) -> Aggregate:
    """The number of values. With `of`, it counts only those for which `of` is not None."""
    return aggregates.Count(of)


def sum(of: Of = None) -> Aggregate:
    """The exact sum of numbers, NumPy arrays or time spans, as `reduce=sum` gives it."""
    return aggregates.Sum(of)


def mean(of: Of = None) -> Aggregate:
    """The exact sum, divided by the count. A mean of Decimals has at least 18 places."""
    return aggregates.Mean(of)


def min(of: Of = None, *, as_text: bool = False) -> Aggregate:
    """The least value. Numerals whose order as text gives another answer need `as_text`."""
    return aggregates.Min(of, as_text)


def max(of: Of = None, *, as_text: bool = False) -> Aggregate:
    """The greatest value, with NaN above all numbers. `as_text` is as in `min`."""
    return aggregates.Max(of, as_text)


def first(of: Of = None) -> Aggregate:
    """The first value to arrive."""
    return aggregates.First(of)


def count_distinct(of: Of = None) -> Aggregate:
    """The number of distinct values. They must be of the types that a key can have."""
    return aggregates.CountDistinct(of)


def top(n: int, by: Of = None, *, as_text: bool = False) -> Aggregate:
    """A list of the `n` largest values, whole and largest first. Ties are in input order."""
    return aggregates.Top(by, n, as_text)


def quantile(q: float, of: Of = None) -> Aggregate:
    """The quantile `q`, from 0 to 1, interpolated as `numpy.quantile` does by default."""
    return aggregates.Quantile(of, q)
