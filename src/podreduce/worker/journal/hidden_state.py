"""State that no variable of the job holds: in a function's cache, and in a library's globals."""

import decimal
import gc
import pickle
import random
import sys
from collections.abc import Callable, Collection, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

_SEEDING = frozenset(("seed", "manual_seed", "set_seed", "seed_everything", "set_random_seed"))


class Global(NamedTuple):
    """Something that a library keeps for the whole process."""

    name: str  # for the user
    get: Callable[[], Any]
    is_in_keys: bool = True


def globals_of_libraries(words: Collection[str], names: Collection[str]) -> Iterator[Global]:
    """`words` are those of all the job's code, and `names` those that the function can reach."""

    def of_polars() -> bytes | None:
        """Polars does not show its generator, so code that may draw from it always changes it."""
        return never_the_same() if "sample" in names or "shuffle" in names else None

    if not _SEEDING.isdisjoint(words):
        # A call that draws nothing gives the same whatever their state.
        yield Global("the generator of random", _of_random, is_in_keys=False)
        yield Global("the generator of numpy.random", _of_numpy, is_in_keys=False)
        yield Global("the generator of torch", _of_torch, is_in_keys=False)
    if "polars" in words and "set_random_seed" in words:
        yield Global("the generator of polars", of_polars)
    if "getcontext" in words:
        yield Global("the context of decimal", _of_decimal)


def cached_results(function: Any) -> Iterator[Any]:
    """Only the garbage collector sees into the cache of `functools.cache` or `lru_cache`.

    It lists a type; a key, a result and a type for each entry of a bounded cache; and then a dict.
    """
    held = gc.get_referents(function)
    *entries, by_key = takewhile(lambda each: each is not function.__wrapped__, held)
    return iter(by_key.values() if function.cache_info().maxsize is None else entries[2::3])


def never_the_same() -> bytes:
    """Stands in for what cannot be examined, and so may have changed."""
    return random.SystemRandom().randbytes(16)


def _of_random() -> Any:
    return hash(random.getstate()[1])


def _of_numpy() -> Any:
    module = sys.modules.get("numpy.random")
    return module and pickle.dumps(module.get_state())


def _of_torch() -> Any:
    module = sys.modules.get("torch")
    return module and module.get_rng_state().numpy().tobytes()


def _of_decimal() -> Any:
    context = decimal.getcontext()
    return context.prec, context.rounding
