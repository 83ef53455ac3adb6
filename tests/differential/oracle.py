"""What a drawn job must give: a plain sequential MapReduce, with none of podreduce's code."""

from collections import Counter
from dataclasses import dataclass, field

from tests.differential import functions as f


@dataclass
class Outcome:
    rows: list = field(default_factory=list)
    side: list = field(default_factory=list)
    counters: Counter = field(default_factory=Counter)
    skipped: list = field(default_factory=list)  # the places of the bad records

    def count(self, name, by=1):
        self.counters[name] += by

    def emit(self, output, key, row):
        self.side.append(row)


def expected(shape, records):
    """`records` are (place, row), and a row is None where the file has a line that is no record."""
    outcome, pairs = Outcome(), []
    for place, row in records:
        if row is None or row["amount"] == f.POISON:
            outcome.skipped.append(place)
        else:
            pairs += f.first_map(outcome, "", row)

    def mapped(function, pairs):
        return [pair for each in pairs for pair in function(outcome, *each)]

    def reduced(function, pairs, order=list):
        groups = {}
        for key, value in pairs:
            groups.setdefault(key, []).append(value)
        return mapped(function, [(key, order(groups[key])) for key in sorted(groups)])

    match shape:
        case "spread":
            pairs = reduced(f.spread, pairs)
        case "sorted spread":
            pairs = reduced(f.spread, pairs, lambda values: sorted(values, reverse=True))
        case "combined" | "sum, map":
            pairs = reduced(f.total, pairs)
        case "spread, total":
            pairs = reduced(f.total, mapped(f.to_day, reduced(f.spread, pairs)))
    outcome.rows = [row for _, row in mapped(f.to_row, pairs)]
    return outcome
