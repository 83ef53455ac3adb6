"""The three steps of a join, and the check that its two sides' keys can meet.

`Job.join` builds the steps, `planner/joins.py` chooses the method, and `worker/functions/joins.py`
runs the maps. In a broadcast join, only the last step runs, and each of its tasks holds the whole
right side.

In a shuffle join, the first step shuffles the right side's pairs with the left side's keys, and its
reduce gives one reply for each left pair. The second sorts the replies into the order of the left
side, and the last zips the two. So the left side's values are never shuffled, and keep their order.

A reply is the list of the pair's matches, or None if the pair was skipped. If a left task has a key
several times, the first reply holds the matches in a tuple, and the others hold only the first
one's place.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from podreduce.common.spool import Spool
from podreduce.errors import JobError

On = Callable[[Any, Any], Any] | None
How = Literal["inner", "semi", "anti"]
_Pair = tuple[Any, Any]


@dataclass(frozen=True)
class JoinKeyMapper:
    """Gives a left pair's join key, with its place and its task's first position.

    A place is a number from 0 to 1 that rises with the position. A skipped pair gives only its
    place, in a list, so that every pair gets a reply.
    """

    on: On


@dataclass(frozen=True)
class RightSideMapper:
    """Gives a right pair's key, with its value in a tuple. A semi or anti join needs no value."""

    has_values: bool


@dataclass(frozen=True)
class JoinMapper:
    """Gives each left pair its matches, from the step `right` itself or from the step `replies`."""

    on: On
    right: Any  # a node, and in a numbered step its number
    replies: Any
    how: How | None = None


JoinStepMapper = JoinKeyMapper | RightSideMapper | JoinMapper
RIGHT_WITH_VALUES, RIGHT_KEYS_ONLY = (
    RightSideMapper(has_values=True),
    RightSideMapper(has_values=False),
)


def replying(key: Any, values: Iterable[Any]) -> Iterator[_Pair]:
    """The reduce of a shuffle join. It gives a `(place, reply)` for each left pair with this key.

    A value is `(match,)` from the right side, `(place, task)` from the left, or `[place]` for a
    skipped left pair. Those of the right side come first, and are loaded only if a left pair needs
    them.
    """
    matches: list[Any] = []
    further = None
    task, first, is_shared = -1, 0.0, False  # the latest left task, and its first place
    for value in values:
        if type(value) is list:
            yield value[0], None
        elif len(value) == 1 and not matches:
            matches = [*value]
        elif len(value) == 1:
            further = further or Spool()
            further.add(value[0])
        elif not matches:
            yield value[0], matches
        elif value[1] == task:
            is_shared = True
            yield value[0], first
        else:
            if further:
                matches, further = [*matches, *further], None
            if task >= 0:
                yield first, (matches,) if is_shared else matches
            (first, task), is_shared = value, False
    if task >= 0:
        yield first, (matches,) if is_shared else matches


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
