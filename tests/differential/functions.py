"""The functions of the drawn jobs. Tasks load this file, and the oracle calls the same functions.

A record is a row with an `id`, a `group`, a `day` and an `amount`, in whatever format.
"""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import podreduce as mr

POISON = 13  # every function fails on this amount, after it has counted and emitted


def as_record(path, value):
    if isinstance(value, str):
        value = dict(zip(("id", "group", "day", "amount"), value.split(), strict=True))
    amount = float(value["amount"])
    return (
        int(value["id"]),
        value["group"],
        value["day"],
        int(amount) if amount % 1 == 0 else amount,
    )


def note(effects, number, day):
    effects.count("records")
    effects.count(f"day {day}", number)
    if number % 3 == 0:
        effects.emit("side", None, {"day": day, "id": number, "from": "map"})


def first_map(effects, path, value, run=lambda work, *arguments: work(*arguments)):
    """`effects` has `count` and `emit`. `run` may hand work to another thread."""
    number, group, day, amount = as_record(path, value)
    run(note, effects, number, day)
    for copy in range(number % 3):
        yield (day, group), amount + copy
    if amount == POISON:
        raise ValueError(f"record {number} is poisoned")


def total(effects, key, values):
    yield key, sum(values)


def spread(effects, key, values):
    """It shows the order of the values."""
    values = list(values)
    effects.count("keys")
    if len(values) % 2:
        effects.emit("side", None, {"day": key[0], "id": len(values), "from": "reduce"})
    yield key, sum(place * value for place, value in enumerate(values, 1))


def to_day(effects, key, value):
    effects.count("pairs")
    yield (key[0], "all"), value


def to_row(effects, key, value):
    extra = {"large": [value, None]} if value > 20 else {}
    yield None, {"day": key[0], "group": key[1], "amount": value, **extra}


def outage():
    if os.path.exists(mr.params["outage"]):
        raise MemoryError("a fault that no record is to blame for")


def as_map(function, kind):
    """The same work, as each kind of map."""

    def plain(key, value):
        return function(mr, key, value)

    def by_column(key, row):
        """Its code shows which columns it uses, so it gets no others."""
        fields = row["id"], row["group"], row["day"], row.get("amount")
        return function(mr, key, " ".join(map(str, fields)))

    def in_executor(key, value):
        with ThreadPoolExecutor(1) as pool:
            yield from function(mr, key, value, lambda *call: pool.submit(*call).result())

    async def later(key, value):
        await asyncio.sleep(0)
        return list(plain(key, value))

    def many(keys, values):
        return (pair for each in zip(keys, values, strict=True) for pair in plain(*each))

    def of_table(path, table):
        return many([path] * len(table), table.to_pylist())

    return {
        "plain": lambda: plain,
        "by column": lambda: by_column,
        "batched": lambda: mr.batched(many, 4),
        "concurrent": lambda: mr.concurrent(plain, 3),
        "concurrent batches": lambda: mr.concurrent(mr.batched(many, 3), 2),
        "async": lambda: mr.concurrent(later, 3),
        "executor": lambda: mr.concurrent(in_executor, 3),
        "per task": lambda: mr.per_task(lambda pairs: (p for r in pairs for p in plain(*r))),
        "tables": lambda: mr.tables(of_table),
    }[kind]()


def as_reduce(function):
    return lambda key, values: function(mr, key, values)


def last_map(key, value):
    outage()
    return to_row(mr, key, value)


def last_reduce(function):
    def reduce(key, values):
        outage()
        return (row for pair in function(mr, key, values) for row in to_row(mr, *pair))

    return reduce


def only_map(effects, path, value, *run):
    if effects is mr:
        outage()
    return (row for pair in first_map(effects, path, value, *run) for row in to_row(effects, *pair))


def job_of(shape, kind, later_kind, total_order):
    first = as_map(first_map, kind)
    match shape:
        case "map":
            return mr.Job(map=as_map(only_map, kind))
        case "map, map":
            return mr.Job(map=first).then(map=last_map)
        case "spread":
            return mr.Job(map=first, reduce=last_reduce(spread), total_order=total_order)
        case "sorted spread":
            return mr.Job(map=first, reduce=last_reduce(spread), sort_values_by=lambda v: -v)
        case "combined":
            return mr.Job(map=first, combine=as_reduce(total), reduce=last_reduce(total))
        case "sum, map":
            return mr.Job(map=first, reduce=sum, total_order=total_order).then(map=last_map)
        case "spread, total":
            return mr.Job(map=first, reduce=as_reduce(spread)).then(
                map=as_map(to_day, later_kind), reduce=last_reduce(total), total_order=total_order
            )
