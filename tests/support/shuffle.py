"""Seeded keys and values, a plain oracle, and short ways to run the shuffle."""

import enum
import io
import math
import struct
import tempfile
from collections import OrderedDict, namedtuple
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import accumulate, pairwise

from podreduce.common.progress import Progress
from podreduce.shuffle import Collector, Merger, Run

ROOMY = 64 << 20
Point = namedtuple("Point", "x y")


class Colour(enum.StrEnum):
    A = "a"


class Level(enum.IntEnum):
    ONE = 1


class Celsius(float):
    pass


EDGE_KEYS = [
    *(None, True, False, Level.ONE, Colour.A, Celsius(0.5), Point(1, "a"), (1.0, "a"), [True, "a"]),
    *(0, -0.0, Decimal("-0"), 1, 1.0, Decimal("1.00"), 0.5, Decimal("0.5"), 0.1, Decimal("0.1")),
    *(Decimal("0.10000000000000000000000000000000000000001"), Decimal("-0.1"), -0.1, 5e-324),
    *(Decimal("1e-400"), Decimal("-1e-400"), Decimal("1e400"), 10**400, 10**400 + 1, -(10**400)),
    *(Decimal("1e999999999"), math.inf, -math.inf, Decimal("inf"), Decimal("-inf"), 1.7e308),
    *(
        sign * (2**power + step)
        for power in (53, 63, 64)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    ),
    *(2.0**53, 2.0**63, 2.0**64, Decimal(2**53 + 1), Decimal(f"{2**53 + 1}.5"), Decimal(2**64 - 1)),
    *("", "a", "a\0", "a\0b", "a\1", "é", "\uffff", "\ud800", "\ud83d\ude00", "😀", "x" * 300),
    *(b"", b"\0", b"\0\xff", b"\0\0", b"\xff", b"a"),
    *((), [], ((),), (None,), ("a",), ("a", None), ("a\0",), ((1,), 2), ((1, 2),)),
    *(date.min, date.max, date(2024, 2, 29), datetime(2024, 2, 29), datetime.min, datetime.max),
    datetime(2024, 2, 29, fold=1),
    datetime(2024, 2, 29, tzinfo=UTC),
    datetime(2024, 2, 29, 2, tzinfo=timezone(timedelta(hours=2))),
    datetime.min.replace(tzinfo=timezone(timedelta(hours=23))),
]


def random_key(random, depth=0):
    match random.randrange(9 if depth < 2 else 8):
        case 0 | 1:
            return random.choice(EDGE_KEYS)
        case 2:
            number = random.choice((1, -1)) * random.getrandbits(random.choice((3, 54, 64, 70)))
            return random.choice((int, int, float, Decimal))(number)
        case 3:
            number = struct.unpack("d", random.randbytes(8))[0]
            return 0.25 if math.isnan(number) else random.choice((float, Decimal))(number)
        case 4 | 5:
            start = random.choice(("", "https://example.org/a/long/prefix/"))
            return start + "".join(random.choices("ab\0é€😀", k=random.randrange(10)))
        case 6:
            return bytes(random.choices(b"\0\1\xff", k=random.randrange(10)))
        case 7:
            moment = datetime.min + (datetime.max - datetime.min) * random.random()
            return random.choice((moment, moment.date(), moment.replace(tzinfo=UTC)))
    items = [random_key(random, depth + 1) for _ in range(random.randrange(4))]
    return random.choice((tuple, list))(items)


def random_value(random, depth=0):
    match random.randrange(6 if depth < 2 else 4):
        case 0 | 1:
            return random_key(random)
        case 2:
            return random.randrange(-300, 300)
        case 3:
            return random.choice((math.nan, {1}, bytearray(b"x"), OrderedDict(a=1), 1j, {}))
        case 4:
            return {name: random_value(random, depth + 1) for name in random.sample("abc", 2)}
    return [random_value(random, depth + 1) for _ in range(random.randrange(3))]


def rank(key):
    """Sorts as the documented order says, by Python's own comparisons."""
    if isinstance(key, tuple | list):
        return 7, tuple(map(rank, key))
    if isinstance(key, datetime):
        return 5 + (key.tzinfo is not None), key
    kinds = (type(None), int | float | Decimal, str, bytes, date)
    return next(index for index, kind in enumerate(kinds) if isinstance(key, kind)), key


def grouped(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(rank(key), (key, []))[1].append(value)
    return [groups[each] for each in sorted(groups)]


def run_of(data, chunk=1 << 20):
    return Run(len(data), lambda: (data[at : at + chunk] for at in range(0, len(data), chunk)))


def collector(reducers=1, memory=ROOMY, progress=None, **options):
    return Collector(
        reducers=reducers,
        memory=memory,
        spill_dir=tempfile.gettempdir(),
        progress=progress or Progress(),
        **options,
    )


def finish(collector):
    out = io.BytesIO()
    offsets = list(accumulate(collector.finish(out), initial=0))
    data = out.getvalue()
    assert offsets[-1] == len(data)
    return [data[start:end] for start, end in pairwise(offsets)]


def partitions(pairs, **options):
    each = collector(**options)
    each.collect(lambda *_: iter(pairs), [None], [None])
    return finish(each)


def merger(runs, memory=ROOMY, progress=None, **options):
    return Merger(
        [run if isinstance(run, Run) else run_of(run) for run in runs],
        memory=memory,
        spill_dir=tempfile.gettempdir(),
        progress=progress or Progress(),
        **options,
    )


def unread_groups(merger):
    return merger.reduce(lambda key, values: [(key, values)])


def groups(runs, **options):
    return [(key, list(values)) for key, values in unread_groups(merger(runs, **options))]
