"""Choosing the least or the greatest values, for `min`, `max` and `top`.

Every cell of a CSV file is text, and as text "9" is greater than "100". So strings that look like
numbers (numerals) are also ranked among themselves, once as text and once as numbers, and the job
fails if the two rankings choose differently. A map keeps the best values by all three orders
(plain, numerals as text, numerals as numbers), so the outcome does not depend on the split size.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

from podreduce.common.messages import brief
from podreduce.errors import CodeError

# An exponent needs a short or a dotted number before it, or many a hash would be a numeral.
_NUMERAL = re.compile(
    r"""(?ax) \s* (?P<sign> [-+]? ) [$€£]? (?P<digits>
        (?P<grouped> [1-9]\d{0,2} (,\d{3})+ (\.\d*)? ) | \d+ ([.,]\d*)? | \.\d+
        | (\d | \d*\.\d+) [eE] [-+]?\d{1,3}
    ) \s* [%$€£]? \s*"""
)
_SEQUENCES = (tuple, list)
_MAY_HOLD_TEXT = (str, *_SEQUENCES)
_CHUNK = 64


def has_numerals(values: Sequence[Any]) -> bool:
    """Whether any value is a number that is still text, or a tuple or a list that holds one."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return any(map(_NUMERAL.fullmatch, values))
    if not any(issubclass(kind, _MAY_HOLD_TEXT) for kind in kinds):
        return False
    if any(_NUMERAL.fullmatch(each) for each in values if isinstance(each, str)):
        return True
    rows = [each for each in values if isinstance(each, _SEQUENCES)]
    return any(map(has_numerals, zip_longest(*rows)))


def contenders(values: Sequence[Any], count: int, is_greatest: bool) -> list[int]:
    """Returns the positions of the values that are among the best `count` in any of the orders."""
    orders = [values]
    if has_numerals(values):
        orders += [_ranks(values, is_greatest, read) for read in (_text_of, _number_in)]
    return sorted({at for ranks in orders for at in _leaders(ranks, count, is_greatest)})


def check_order(key: Any, values: Sequence[Any], count: int, is_greatest: bool) -> None:
    """Raises `CodeError` if converting numerals to numbers would change the best `count` values."""
    if len(values) < 2 or not has_numerals(values):
        return
    texts, numbers = (_ranks(values, is_greatest, read) for read in (_text_of, _number_in))
    leaders = (_leaders(ranks, count, is_greatest) for ranks in (texts, numbers))
    for as_text, as_number in zip(*leaders, strict=True):
        if numbers[as_text] != numbers[as_number]:
            word, name = ("greater", "max") if is_greatest else ("less", "min")
            raise CodeError(
                f"The values of the key {brief(key)} are numbers that are still text, and as text "
                f"{brief(values[as_text])} is {word} than {brief(values[as_number])}. Convert them "
                "with int() or float(). To compare them as text, give the aggregate as_text=True, "
                f"as in mr.agg.{'top(3, ' if count > 1 else f'{name}('}as_text=True)."
            )


def extreme(choose: Callable[..., Any], key: Any, values: Iterator[Any]) -> Any:
    """Returns the result of `reduce=min` or `reduce=max` for one key."""
    first = next(values)
    if not isinstance(first, _MAY_HOLD_TEXT):
        return choose(chain([first], values))
    kept = _narrowed(choose, first, values)
    check_order(key, kept, 1, choose is max)
    return choose(kept)


def partial_extremes(choose: Callable[..., Any], values: Iterator[Any]) -> Iterator[Any]:
    """The combiner for min and max. It yields fewer values that have the same `extreme`.

    NaN wins min and max only if it is a key's very first value, which no one task can know.
    """
    for position, value in enumerate(values):
        if isinstance(value, _MAY_HOLD_TEXT):
            yield from _narrowed(choose, value, values)
        elif not _is_unordered(value):
            yield choose(chain([value], values))
        elif position == 0:
            yield value


def _is_unordered(value: Any) -> bool:
    """Whether it is NaN or NaT, of any library. An array or `pandas.NA` is neither."""
    return str(value != value) == "True"


def _narrowed(choose: Callable[..., Any], first: Any, rest: Iterator[Any]) -> list[Any]:
    kept = [first]
    while more := list(islice(rest, _CHUNK)):
        kept += more
        kept = [kept[at] for at in contenders(kept, 1, choose is max)]
    return kept


def _leaders(ranks: Sequence[Any], count: int, is_greatest: bool) -> list[int]:
    """Returns the positions of the best `count` ranks, with ties in input order."""
    positions = range(len(ranks))
    if count == 1:
        return [(max if is_greatest else min)(positions, key=ranks.__getitem__)]
    return sorted(positions, key=ranks.__getitem__, reverse=is_greatest)[:count]


def _ranks(
    values: Sequence[Any], is_greatest: bool, read: Callable[[re.Match[str]], Any]
) -> list[Any]:
    return list(map(partial(_rank, 1 if is_greatest else -1, read), values))


def _rank(lead: int, read: Callable[[re.Match[str]], Any], value: Any) -> Any:
    """A sort key that puts numerals ahead of other text, so that an empty cell hides none."""
    if isinstance(value, str):
        return (lead, read(numeral)) if (numeral := _NUMERAL.fullmatch(value)) else (0, value)
    if isinstance(value, _SEQUENCES):
        return [_rank(lead, read, each) for each in value]
    return value


def _text_of(numeral: re.Match[str]) -> str:
    return numeral.string


def _number_in(numeral: re.Match[str]) -> Decimal:
    return Decimal(
        numeral["sign"] + numeral["digits"].replace(",", "" if numeral["grouped"] else ".")
    )
