"""The three steps of a join, and the check that its two sides' keys can meet.

`Job.join` builds the steps `keys`, `back` and the join itself. The classes here only describe
their maps, which `worker/functions/joins.py` runs. `planner/joins.py` chooses the method.

In a broadcast join, only the last step runs, and each of its tasks holds the whole right side.

In a shuffle join, `keys` shuffles the right side's pairs with the left side's keys, and its reduce
gives one reply for each left pair. `back` sorts the replies into the order of the left side, and
the last step zips the two. So the left side's values are never shuffled, and keep their order.

A left pair's place is its index divided by the number of left pairs, and replies are sorted by it.
A reply has one of four forms. With the last two, large matches travel once for each task.

    [match, ...]       the pair's matches
    None               the pair was skipped as a bad record
    ([match, ...],)    its matches, which later pairs of the same task share
    a place            the same matches as the reply at that place
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from podreduce.common.spool import Spool
from podreduce.errors import JobError
from podreduce.shuffle import encoded_size

On = Callable[[Any, Any], Any] | None
How = Literal["inner", "semi", "anti"]
_Pair = tuple[Any, Any]


@dataclass(frozen=True)
class LeftKeyMapper:
    """The map of a join's left side in the step `keys`.

    It gives each pair's join key, with its place and an id of its task, which is the index of the
    task's first pair. A skipped pair gives only its place, in a list, so that every pair gets a
    reply.
    """

    on: On


@dataclass(frozen=True)
class RightSideMapper:
    """The map of a join's right side in the step `keys`.

    It gives each pair's key, with its value in a tuple. A semi or anti join needs no value.
    """

    has_values: bool


@dataclass(frozen=True)
class FinalJoinMapper:
    """The map of a join's last step, which gives each left pair its matches.

    They come from the step `right` in a broadcast join, and from `replies` in a shuffle join.
    """

    on: On
    right: Any  # a node, and in a numbered step its number
    replies: Any
    how: How | None = None


AnyJoinMapper = LeftKeyMapper | RightSideMapper | FinalJoinMapper
RIGHT_WITH_VALUES = RightSideMapper(has_values=True)
RIGHT_KEYS_ONLY = RightSideMapper(has_values=False)

LEFT_EDGE = 1  # of the step `keys`, which reads the right side first so that its values come first
_REPEATED_BYTES = 200  # smaller matches cost less to repeat in each reply than to share


def replying(key: Any, values: Iterable[Any]) -> Iterator[_Pair]:
    """The reduce of a shuffle join. It gives a `(place, reply)` for each left pair with this key.

    A value is `(match,)` from the right side, `(place, task)` from the left, or `[place]` for a
    skipped left pair. Those of the right side come first, and are loaded only if a left pair needs
    them.
    """
    matches: list[Any] = []
    spooled_matches, size = None, 0
    # A task's first reply is held back until it is known whether later pairs share its matches.
    task, first_place, is_shared = -1, 0.0, False
    for value in values:
        if type(value) is list:  # a skipped left pair
            yield value[0], None
        elif len(value) == 1 and not matches:  # the first right value
            matches = [*value]
        elif len(value) == 1:  # a further right value
            spooled_matches = spooled_matches or Spool()
            spooled_matches.add(value[0])
        elif not matches:  # a left pair without a match
            yield value[0], matches
        elif value[1] == task:  # a further left pair of the same task
            size = size or encoded_size(matches)
            is_shared = size > _REPEATED_BYTES
            yield value[0], first_place if is_shared else matches
        else:  # the first left pair of another task
            if spooled_matches:
                matches, spooled_matches = [*matches, *spooled_matches], None
            if task >= 0:
                yield first_place, (matches,) if is_shared else matches
            (first_place, task), is_shared = value, False
    if task >= 0:
        yield first_place, (matches,) if is_shared else matches


def replying_whether(key: Any, values: Iterable[Any]) -> Iterator[_Pair]:
    """Like `replying`, for a semi or anti join, where one match is enough."""
    matches: list[None] = []
    for value in values:
        if type(value) is list:
            yield value[0], None
        elif len(value) == 1:
            matches = [None]
        else:
            yield value[0], matches


class KeyKinds(Struct):
    """The kinds of key that tasks have met on each side of a join, such as `str` and `number`."""

    left: set[str] = set()
    right: set[str] = set()

    @property
    def can_match(self) -> bool:
        return bool(_known(self.left & self.right))

    def checked(self, join: str) -> str | None:
        """Refuses sides that can never match. It may return a warning."""
        left, right = _known(self.left), _known(self.right)
        if left and right and not self.can_match:
            raise JobError(
                "BadJoin",
                f"The keys of the join {join} are of different kinds, which are never equal: the "
                f"left side gives {' and '.join(left)}; the right side gives "
                f"{' and '.join(right)}. Convert those of one side, as with int() or str().",
            )
        if self.left and not self.right:
            return f"The right side of the join {join} is empty, so no pair has a match."
        return None


def _known(kinds: set[str]) -> list[str]:
    """None is of no kind, whether it is the key or a part of it."""
    return sorted(kind for kind in kinds if "None" not in kind)
