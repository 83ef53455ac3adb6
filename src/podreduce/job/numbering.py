"""The maps behind `numbered` and `shuffled`, which know where each pair stands."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

_Pair = tuple[Any, Any]

_DRAWS_OF_A_SEED = 4096


@dataclass(frozen=True)
class Numbering:
    """The map of `numbered`, which gives each pair its position as its key."""

    def keys(self, first: int) -> Iterator[Any]:
        """The new keys of the pairs from this position on."""
        return count(first)


@dataclass(frozen=True)
class Shuffling(Numbering):
    """The map of `shuffled`.

    A pair's key is a random number from 0 to 1, which only the seed and the pair's position decide.
    """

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
