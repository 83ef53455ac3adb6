"""Running the three kinds of map that a join has. `job/joins.py` says how its steps fit together.

In a broadcast join, `_RightSide` holds the whole right side, and each left pair is looked up in it.
In a shuffle join, `_right_pairs` and `_left_keys` feed the shuffle that finds the matches, and the
last map zips the left pairs with those replies.
"""

import os
import pickle
import tempfile
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, compress, islice, repeat
from operator import truediv
from typing import Any

from podreduce.common import pickling
from podreduce.common.progress import Progress
from podreduce.io.formats.records import Batch
from podreduce.job.joins import AnyJoinMapper, How, KeyKinds, LeftKeyMapper, On, RightSideMapper
from podreduce.job.step import MapFunction, Pair
from podreduce.shuffle import copied_blocks, encode_key, kind_of
from podreduce.worker.functions.map_context import MapContext

# Calls a plain map on records, counting and skipping them as the task does.
RunMap = Callable[[MapFunction | None, Iterable[Batch]], Iterable[Pair]]

_SKIPPED = object()
_MOST_KINDS = 64
_OF_SEVERAL_KINDS = (tuple, list, datetime)
_Keyed = tuple[list[Any], list[Any], list[Any]]  # a batch's join keys, its keys and its values


def joined_pairs(
    mapper: AnyJoinMapper,
    batches: Iterable[Batch],
    context: MapContext,
    run_map: RunMap,
    progress: Progress,
    spill_dir: str | None,
) -> Iterator[Pair]:
    on = None if isinstance(mapper, RightSideMapper) else mapper.on
    keyed = (_keyed(on, batch, run_map, progress) for batch in batches)
    if isinstance(mapper, RightSideMapper):
        return chain.from_iterable(_right_pairs(keyed, mapper.has_values, context.kinds))
    if isinstance(mapper, LeftKeyMapper):
        return chain.from_iterable(_left_keys(keyed, context))
    if context.right is not None:
        right = _RightSide(context.right, mapper.how in (None, "inner"), context.kinds)
        return _as_asked(chain.from_iterable(map(right.attached, keyed)), mapper.how)
    matches = chain.from_iterable(_matches_in(context.replies, spill_dir))
    return _as_asked(chain.from_iterable(_answered(batches, matches, progress)), mapper.how)


def _as_asked(joined: Iterator[Pair], how: How | None) -> Iterator[Pair]:
    """Turns `(key, (value, matches))` into the pairs that `how` asks for."""
    if how is None:
        return joined
    if how == "inner":
        return ((key, (value, match)) for key, (value, matches) in joined for match in matches)
    is_semi = how == "semi"
    return ((key, value) for key, (value, matches) in joined if bool(matches) == is_semi)


def _keyed(on: On, batch: Batch, run_map: RunMap, progress: Progress) -> _Keyed:
    """Finds the join key of each pair in a batch. That of a skipped record is `_SKIPPED`."""
    keys, values, began = list(batch.keys), list(batch.values), progress.records
    if on is None:
        progress.cells[0] += len(keys)
        return keys, keys, values
    join_keys, cells = [_SKIPPED] * len(keys), progress.cells
    for own in copied_blocks(zip(keys, values, strict=True)):  # so `on` changes nothing
        copy = Batch(*own, batch.place.after(progress.records - began))
        for join_key, _ in run_map(lambda key, value: [(on(key, value), None)], [copy]):
            join_keys[cells[0] - began - 1] = join_key
    return join_keys, keys, values


def _note_kinds(kinds: set[str], keys: Sequence[Any]) -> None:
    """Adds the kinds of these keys. One key of each type, or tuple of types, is enough for that."""
    keys = keys[:1] if _are_of_one_kind(keys) else keys
    examples: dict[Any, Any] = dict(zip(map(type, keys), keys, strict=True))
    examples.pop(object, None)  # a skipped pair's
    if any(issubclass(kind, _OF_SEVERAL_KINDS) for kind in examples):
        examples = {_types_in(key): key for key in keys if key is not _SKIPPED}
    if len(kinds) < _MOST_KINDS:
        kinds.update(map(kind_of, examples.values()))


def _are_of_one_kind(keys: Sequence[Any]) -> bool:
    """A quick test, which is sure only when it says yes."""
    types = set(map(type, keys))
    if types == {tuple}:
        return len(set(map(len, keys))) == 1 and all(map(_are_of_one_kind, zip(*keys, strict=True)))
    return len(types) == 1 and not issubclass(types.pop(), _OF_SEVERAL_KINDS)


def _types_in(key: Any) -> Any:
    if isinstance(key, tuple | list):
        return tuple(map(_types_in, key))
    return key.tzinfo is None if isinstance(key, datetime) else type(key)


def _right_pairs(
    keyed: Iterable[_Keyed], has_values: bool, kinds: KeyKinds
) -> Iterator[Iterable[Pair]]:
    for _, keys, values in keyed:
        _note_kinds(kinds.right, keys)
        yield zip(keys, zip(values) if has_values else repeat((None,)), strict=False)


def _left_keys(keyed: Iterable[_Keyed], context: MapContext) -> Iterator[Iterable[Pair]]:
    position = task = context.before
    for keys, _, _ in keyed:
        _note_kinds(context.kinds.left, keys)
        places = map(truediv, range(position, position + len(keys)), repeat(context.total))
        position += len(keys)
        pairs: Iterable[Pair] = zip(keys, zip(places, repeat(task)), strict=True)
        if object in map(type, keys):
            pairs = (
                (None, [value[0]]) if key is _SKIPPED else (key, value) for key, value in pairs
            )
        yield pairs


def _answered(
    batches: Iterable[Batch], matches: Iterator[list[Any] | None], progress: Progress
) -> Iterator[Iterable[Pair]]:
    """Gives each left pair the next matches, unless it was skipped."""
    for keys, values, _ in batches:
        progress.cells[0] += len(values)
        # One at a time, since shared matches may be long.
        answered = zip(keys, values, islice(matches, len(values)), strict=True)
        yield ((key, (value, found)) for key, value, found in answered if found is not None)
    if list(islice(matches, 1)):
        raise ValueError("a join has more replies than left pairs")


def _matches_in(
    replies: Iterable[Batch], spill_dir: str | None
) -> Iterator[Iterable[list[Any] | None]]:
    """Matches that later pairs share wait on the disk, since together they may be large."""
    places, ends = array("d"), array("Q", [0])

    def matches_of(place: float, reply: Any) -> Any:
        if type(reply) is float:
            at = bisect_left(places, reply)
            return pickle.loads(os.pread(shared.fileno(), ends[at + 1] - ends[at], ends[at]))
        if type(reply) is tuple:
            ends.append(ends[-1] + shared.write(pickling.dumps(reply[0])))
            shared.flush()
            places.append(place)
            return reply[0]
        return reply

    with tempfile.TemporaryFile(dir=spill_dir) as shared:
        for keys, values, _ in replies:
            is_plain = {float, tuple}.isdisjoint(map(type, values))
            yield values if is_plain else map(matches_of, keys, values)


class _RightSide:
    """A broadcast join's right side, by encoded key, so that keys match just as in a shuffle."""

    def __init__(self, batches: Iterable[Batch], has_values: bool, kinds: KeyKinds) -> None:
        self._first: dict[bytes, Any] = {}  # most keys have one value, and a list would cost more
        self._later = defaultdict[bytes, list[Any]](list)
        self._kinds = kinds
        for keys, values, _ in batches:
            _note_kinds(kinds.right, keys := list(keys))
            if has_values:
                self._add(list(map(encode_key, keys)), values)
            else:
                self._first |= dict.fromkeys(map(encode_key, keys))

    def _add(self, keys: list[bytes], values: Sequence[Any]) -> None:
        first = self._first
        if len(set(keys)) == len(keys) and first.keys().isdisjoint(keys):
            first.update(zip(keys, values, strict=True))
            return
        for key, value in zip(keys, values, strict=True):
            if key in first:
                self._later[key].append(value)
            else:
                first[key] = value

    def attached(self, keyed: _Keyed) -> Iterable[Pair]:
        (join_keys, keys, values), first, later = keyed, self._first, self._later
        if not all(kept := [each is not _SKIPPED for each in join_keys]):
            join_keys, keys, values = (list(compress(each, kept)) for each in keyed)
        encoded = list(map(encode_key, join_keys))
        if not self._kinds.can_match:
            _note_kinds(self._kinds.left, join_keys)
        matches: Iterable[list[Any]] = [[first[e]] if e in first else [] for e in encoded]
        if later:  # one at a time, since they may be long
            matches = (m + later.get(e, []) for m, e in zip(matches, encoded, strict=True))
        return zip(keys, zip(values, matches, strict=True), strict=True)
