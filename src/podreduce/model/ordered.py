"""The maps behind `numbered`, `shuffled` and `join`, which know where each pair stands."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from podreduce.spool import Spool

On = Callable[[Any, Any], Any] | None
_Pair = tuple[Any, Any]

_DRAWS_OF_A_SEED = 4096


@dataclass(frozen=True)
class Numbering:
    def keys(self, first: int) -> Iterator[Any]:
        """The new keys of the pairs from this position on."""
        return count(first)


@dataclass(frozen=True)
class Shuffling(Numbering):
    """A pair's key is a random number from 0 to 1, which only the seed and its position decide."""

    seed: int | str

    def keys(self, first: int) -> Iterator[Any]:
        draws = (
            draw
            for block in count(first // _DRAWS_OF_A_SEED)
            # Python promises that `random()` repeats for a seed in all its versions.
            for draw in islice(
                iter(random.Random(f"{self.seed!r} {block}").random, None), _DRAWS_OF_A_SEED
            )
        )
        return islice(draws, first % _DRAWS_OF_A_SEED, None)


def unwrapped(key: Any, pairs: Iterable[_Pair]) -> Iterable[_Pair]:
    return pairs


@dataclass(frozen=True)
class Asking:
    """Gives a left pair's join key, with its place: a number from 0 to 1 that rises with it.

    A skipped pair gives its place in a list, so that every pair gets a reply.
    """

    on: On


def offering(key: Any, value: Any) -> list[_Pair]:
    return [(key, (value,))]


def replying(key: Any, values: Iterable[Any]) -> Iterator[_Pair]:
    """The right side's values come first. They are loaded only if a left pair asks for them."""
    matches: list[Any] = []
    further = None
    for value in values:
        if type(value) is float:
            if further:
                matches, further = [*matches, *further], None
            yield value, matches
        elif type(value) is list:
            yield value[0], None
        elif not matches:
            matches = [value[0]]
        else:
            further = further or Spool()
            further.add(value[0])


@dataclass(frozen=True)
class Attaching:
    """Gives each left pair its matches, from the step `right` itself or from the step `replies`."""

    on: On
    right: Any  # a node, and in a numbered step its number
    replies: Any


Ordered = Numbering | Asking | Attaching
