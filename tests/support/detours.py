"""Short pipelines from pairs of ints to pairs of ints, which a random graph puts before a step.

Each is written twice: with podreduce, and as a plain loop. Tasks load this file's source.
"""

import random
from decimal import Decimal
from fractions import Fraction

NUMBERS = ["bool_", "uint8", "int32", "Decimal", "array", "floats"]
DETOURS = ["shuffled", "components", "until zero", "aggregates", *NUMBERS]


def as_number(kind, value):
    """Its sum overflows, or is rounded, unless it is widened."""
    if kind == "Decimal":
        return Decimal(f"{value}{'0' * 20}.{value:018}")
    import numpy as np

    if kind == "array":
        return np.array([value % 256, 255], np.uint8)
    if kind == "floats":
        return np.array([value / 10, value * 1e15 * (-1) ** value, value / 7]).astype(np.float64)
    return getattr(np, kind)({"bool_": value % 3, "uint8": value % 256, "int32": 2**31 - 1}[kind])


def as_int(total):
    """It depends on every digit."""
    numbers = total.tolist() if hasattr(total, "tolist") else total
    numbers = numbers if isinstance(numbers, list) else [numbers]
    return sum(Fraction(each).numerator for each in numbers if each is not None) % 997


def exact_sum(numbers):
    if hasattr(numbers[0], "tolist"):
        numbers = [each.tolist() for each in numbers]
    if isinstance(numbers[0], list):
        return [exact_sum(column) for column in zip(*numbers, strict=True)]
    total = sum(map(Fraction, numbers))
    return float(total) if isinstance(numbers[0], float) else total


def shrunk(effects, key, value):
    if value > 9:
        effects.count("moved")
    return [(key, value // 5 if value > 9 else value)]


def edge(key, value):
    return [(key, None if value % 3 == 0 else value % 20)]


def with_detour(mr, kind, job):
    if kind == "shuffled":
        return job.shuffled(5)
    if kind == "components":
        return mr.components(job.then(edge))
    if kind == "until zero":
        return job.repeat(
            lambda latest: latest.then(lambda *pair: shrunk(mr, *pair)),
            until_zero="moved",
            at_most=9,
        )
    if kind == "aggregates":
        agg = mr.agg
        wanted = [agg.count(), agg.sum(), agg.mean(), agg.min(), agg.max(), agg.first()]
        wanted += [agg.count_distinct(), agg.quantile(1), agg.max(lambda v: f"{v:06}"), agg.top(2)]
        return job.then(reduce=dict(enumerate(wanted))).then(
            lambda key, found: [(key, as_int([*list(found.values())[:-1], *found[9]]))]
        )
    reduce = sum if len(kind) % 2 else mr.agg.sum()
    totals = job.then(lambda key, value: [(key, as_number(kind, value))], reduce=reduce)
    return totals.then(lambda key, total: [(key, as_int(total))])


def after_detour(effects, kind, pairs):
    if kind == "shuffled":
        draws = [draw for _, draw in zip(pairs, _draws(), strict=False)]
        return [pair for _, pair in sorted(zip(draws, pairs, strict=True))]
    if kind == "components":
        return _components([each for pair in pairs for each in edge(*pair)])
    if kind == "until zero":
        while any(value > 9 for _, value in pairs):
            pairs = [each for pair in pairs for each in shrunk(effects, *pair)]
        return pairs
    groups = {key: [v for k, v in pairs if k == key] for key in sorted(dict(pairs))}
    if kind == "aggregates":
        return [(key, as_int(_aggregates(values))) for key, values in groups.items()]
    totals = {
        key: exact_sum([as_number(kind, v) for v in values]) for key, values in groups.items()
    }
    return [(key, as_int(total)) for key, total in totals.items()]


def _draws():
    for block in range(1000):
        dice = random.Random(f"5 {block}")
        yield from (dice.random() for _ in range(4096))


def _components(edges):
    least = {node: node for pair in edges for node in pair if node is not None}
    while joins := [(a, b) for a, b in edges if b is not None and least[a] != least[b]]:
        for a, b in joins:
            least[a] = least[b] = min(least[a], least[b])
    return sorted(least.items())


def _aggregates(values):
    count, total, most = len(values), sum(values), max(values)
    figures = [
        count,
        total,
        total / count,
        min(values),
        most,
        values[0],
        len({*values}),
        most,
        most,
    ]
    return [*figures, *sorted(values)[-2:]]
