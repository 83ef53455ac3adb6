"""Running the maps of `numbered`, `shuffled` and `join`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from podreduce.formats.records import Batch
from podreduce.model.ordered import Asking, Attaching, Numbering, On, Ordered
from podreduce.model.step import MapFunction, Pair
from podreduce.progress import Progress
from podreduce.shuffle import copied_blocks, encode_key, kind_of

# Calls a plain map on records, counting and skipping them as the task does.
Mapping = Callable[[MapFunction | None, Iterable[Batch]], Iterable[Pair]]

_SKIPPED = object()
_KINDS_FROM = 100  # the first keys of a right side, for a warning


class Surroundings(NamedTuple):
    """What a task is told besides its own pairs."""

    before: int = 0  # the pairs that earlier tasks have
    total: int = 0
    right: Iterable[Pair] | None = None  # a join's, if it is small
    replies: Iterable[Pair] = ()  # if not, the matches of each pair, or None if it is skipped
    warn: Callable[[str], None] = lambda text: None


def ordered_pairs(
    mapper: Ordered,
    batches: Iterable[Batch],
    around: Surroundings,
    mapping: Mapping,
    progress: Progress,
) -> Iterator[Pair]:
    if isinstance(mapper, Numbering):
        return zip(mapper.keys(around.before), mapping(None, batches), strict=False)
    keyed = _with_join_keys(mapper.on, batches, mapping, progress)
    if isinstance(mapper, Asking):
        return _asked(keyed, around)
    assert isinstance(mapper, Attaching)
    if around.right is not None:
        return _looked_up(keyed, around.right, around.warn)
    answered = zip(mapping(None, batches), around.replies, strict=True)
    return ((key, (value, found)) for (key, value), (_, found) in answered if found is not None)


def _with_join_keys(
    on: On, batches: Iterable[Batch], mapping: Mapping, progress: Progress
) -> Iterator[tuple[Any, Pair]]:
    if on is None:
        yield from ((pair[0], pair) for pair in mapping(None, batches))
        return
    for keys, values, place in batches:
        pairs, passed, began = list(zip(keys, values, strict=False)), 0, progress.records
        for own in copied_blocks(pairs):  # so that `on` cannot change what is passed on
            batch = Batch(*own, place.after(progress.records - began))
            for join_key, _ in mapping(lambda key, value: [(on(key, value), None)], [batch]):
                while (passed := passed + 1) < progress.records - began:
                    yield _SKIPPED, pairs[passed - 1]
                yield join_key, pairs[passed - 1]
        yield from ((_SKIPPED, pair) for pair in pairs[passed:])


def _asked(keyed: Iterable[tuple[Any, Pair]], around: Surroundings) -> Iterator[Pair]:
    for position, (key, _) in enumerate(keyed, around.before):
        place = position / around.total
        yield (None, [place]) if key is _SKIPPED else (key, place)


def _looked_up(
    keyed: Iterable[tuple[Any, Pair]], right: Iterable[Pair], warn: Callable[[str], None]
) -> Iterator[Pair]:
    table: dict[bytes, list[Any]] = {}
    kinds = {"None"}
    for key, value in right:
        if (encoded := encode_key(key)) in table:
            table[encoded].append(value)
        else:
            table[encoded] = [value]
            if len(table) < _KINDS_FROM:
                kinds.add(kind_of(key))
    has_matched, unmatched = False, None
    for join_key, (key, value) in keyed:
        if join_key is _SKIPPED:
            continue
        if found := table.get(encode_key(join_key)):
            has_matched = True
        elif join_key is not None:
            unmatched = join_key
        yield key, (value, found or [])
    if len(kinds) > 1 and not has_matched and (kind := kind_of(unmatched)) not in kinds:
        warn(
            f"A join's keys are of different kinds, which are never equal: the left side gives "
            f"{kind}; the right side gives {' and '.join(sorted(kinds - {'None'}))}."
        )
