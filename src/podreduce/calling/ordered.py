"""Running the maps of `numbered`, `shuffled` and `join`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from typing import Any, NamedTuple

from podreduce.formats.records import Batch
from podreduce.model.ordered import Asking, Attaching, Numbering, On, Ordered
from podreduce.model.step import MapFunction, Pair
from podreduce.progress import Progress
from podreduce.shuffle import copied_blocks, encode_key, kind_of

# Calls a plain map on records, counting and skipping them as the task does.
Mapping = Callable[[MapFunction | None, Iterable[Batch]], Iterable[Pair]]

_SKIPPED = object()
_KINDS_FROM = 5  # the first keys of each batch, for a warning
_Keyed = tuple[list[Any], list[Any], list[Any]]  # a batch's join keys, its keys and its values


class Surroundings(NamedTuple):
    """What a task is told besides its own pairs."""

    before: int = 0  # the pairs that earlier tasks have
    total: int = 0
    right: Iterable[Batch] | None = None  # a join's, if it is small
    replies: Iterable[Pair] = ()  # if not, the matches of each pair, or None if it is skipped
    warn: Callable[[str], None] = lambda text: None
    position: int = 0  # the task's own, among those of its stage


def ordered_pairs(
    mapper: Ordered,
    batches: Iterable[Batch],
    around: Surroundings,
    mapping: Mapping,
    progress: Progress,
) -> Iterator[Pair]:
    if isinstance(mapper, Numbering):
        return zip(mapper.keys(around.before), mapping(None, batches), strict=False)
    keyed = (_keyed(mapper.on, batch, mapping, progress) for batch in batches)
    if isinstance(mapper, Asking):
        return _asked(chain.from_iterable(join_keys for join_keys, _, _ in keyed), around)
    assert isinstance(mapper, Attaching)
    if around.right is not None:
        return chain.from_iterable(_RightSide(around.right).attached(keyed, around.warn))
    answered = zip(mapping(None, batches), around.replies, strict=True)
    return ((key, (value, found)) for (key, value), (_, found) in answered if found is not None)


def _keyed(on: On, batch: Batch, mapping: Mapping, progress: Progress) -> _Keyed:
    keys, values, began = list(batch.keys), list(batch.values), progress.records
    if on is None:
        progress.cells[0] += len(keys)
        return keys, keys, values
    join_keys = [_SKIPPED] * len(keys)
    for own in copied_blocks(zip(keys, values, strict=True)):  # so `on` changes nothing
        copy = Batch(*own, batch.place.after(progress.records - began))
        for join_key, _ in mapping(lambda key, value: [(on(key, value), None)], [copy]):
            join_keys[progress.records - began - 1] = join_key
    return join_keys, keys, values


def _asked(join_keys: Iterable[Any], around: Surroundings) -> Iterator[Pair]:
    for position, key in enumerate(join_keys, around.before):
        place = position / around.total
        yield (None, [place]) if key is _SKIPPED else (key, place)


class _RightSide:
    """Keys are encoded, so that they are equal just when a shuffle would find them so."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._first: dict[bytes, Any] = {}  # most keys have one value, and a list would cost more
        self._later = defaultdict[bytes, list[Any]](list)
        self._kinds: set[str] = set()
        for keys, values, _ in batches:
            self._kinds.update(map(kind_of, islice(keys, _KINDS_FROM)))
            self._add(list(map(encode_key, keys)), values)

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

    def attached(
        self, keyed: Iterable[_Keyed], warn: Callable[[str], None]
    ) -> Iterator[Iterable[Pair]]:
        first, later, has_matched, kinds = self._first, self._later, False, set[str]()
        for join_keys, keys, values in keyed:
            if not all(kept := [each is not _SKIPPED for each in join_keys]):
                join_keys, keys, values = (
                    list(compress(c, kept)) for c in (join_keys, keys, values)
                )
            encoded = list(map(encode_key, join_keys))
            if not (has_matched := has_matched or not first.keys().isdisjoint(encoded)):
                kinds.update(map(kind_of, join_keys[:_KINDS_FROM]))
            matches: Iterable[list[Any]] = [[first[e]] if e in first else [] for e in encoded]
            if later:  # one at a time, since they may be long
                matches = (m + later.get(e, []) for m, e in zip(matches, encoded, strict=True))
            yield zip(keys, zip(values, matches, strict=True), strict=True)
        left, right = kinds - {"None"}, self._kinds - {"None"}
        if left and right and not (has_matched or left & right):
            warn(
                "A join's keys are of different kinds, which are never equal: the left side gives "
                f"{' and '.join(sorted(left))}; the right side gives {' and '.join(sorted(right))}."
            )
