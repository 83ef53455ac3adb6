"""The jobs of `make bench ARGS=features`."""

import math

import podreduce as mr


def as_it_is(path, row):
    yield None, row


def by_user(path, row):
    yield row["user"], row


def amounts(path, row):
    yield row["user"], row["amount"]


def statistics(user, values):
    values = list(values)
    total = math.fsum(values)
    yield (
        user,
        {"count": len(values), "sum": total, "mean": total / len(values), "max": max(values)},
    )


def edge(path, line):
    one, other = line.split()
    yield int(one), int(other)


def small_files(path, count):
    for number in range(int(count)):
        yield f"{number % 100}/{number}.txt", b"%09d\n" % number * 200


def names(path, row):
    yield row["user"], row["name"]


def receipt(user, joined):
    amount, (name,) = joined
    yield user, f"{name} paid {amount}"


def revenue(path, row):
    yield row["shop"], float(row["price"] * (1 - row["discount"]) * (1 + row["tax"]))


copy = mr.Job(map=as_it_is)
aggregates = mr.Job(
    map=by_user,
    reduce={
        "count": mr.agg.count(),
        "sum": mr.agg.sum("amount"),
        "mean": mr.agg.mean("amount"),
        "max": mr.agg.max("amount"),
    },
)
by_hand = mr.Job(map=amounts, reduce=statistics)
totals = mr.Job(map=amounts, reduce=sum)
components = mr.components(mr.Job(map=edge))
files = mr.Job(map=small_files)
join = mr.Job(map={"orders": amounts}).join(mr.Job(map={"users": names})).then(map=receipt)
revenues = mr.Job(map=revenue, reduce=sum)
