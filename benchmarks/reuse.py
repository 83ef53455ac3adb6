"""The cache: one more day after 100, and a corpus pipeline that is run again unchanged."""

import os
import shutil
from collections import defaultdict

from benchmarks import data, laptop
from benchmarks.measure import Cost, median

_DAYS = 100
_CORPUS_SCALE = 8  # which takes about a minute
_LINES_A_DAY = 20_000


def main(repeats: int) -> None:
    one_more_day(repeats)
    unchanged_corpus(repeats)


def unchanged_corpus(repeats: int) -> None:
    (corpus,) = (each for each in laptop.WORKLOADS if each.name == "corpus")
    plain = laptop.ours("corpus", data.generated("crawl", _CORPUS_SCALE), *corpus.options.split())
    cache, costs, digests = data.FOLDER / "cache", defaultdict(list), set()
    cached = [*plain, "--cache", cache]
    for _ in range(repeats):
        shutil.rmtree(cache, ignore_errors=True)
        for name, command in (("no cache", plain), ("the first run", cached), ("a rerun", cached)):
            costs[name].append(laptop.run(command))
            digests.add(data.digest(laptop.OUTPUT, ordered=True))
    if len(digests) > 1:
        raise SystemExit("The cache changed the output")
    _report(costs)


def one_more_day(repeats: int) -> None:
    days, cache = data.FOLDER / "days", data.FOLDER / "cache"
    lines = b"".join(
        path.read_bytes() for path in sorted(data.generated("text").iterdir())
    ).splitlines(True)
    plain = laptop.ours("slow_map", days)
    costs = defaultdict(list)

    def add(day: int) -> None:
        (days / f"{day:03}.log").write_bytes(b"".join(lines[day * _LINES_A_DAY :][:_LINES_A_DAY]))

    for _ in range(repeats):
        for folder in (days, cache):
            shutil.rmtree(folder, ignore_errors=True)
        os.mkdir(days)
        for day in range(_DAYS):
            add(day)
        costs["the first run with the cache"].append(laptop.run([*plain, "--cache", cache]))
        add(_DAYS)
        costs["one more day, with the cache"].append(laptop.run([*plain, "--cache", cache]))
        found = data.digest(laptop.OUTPUT, ordered=True)
        costs["no cache"].append(laptop.run(plain))
        if data.digest(laptop.OUTPUT, ordered=True) != found:
            raise SystemExit("The cache changed the output")
    _report(costs)


def _report(costs: dict[str, list[Cost]]) -> None:
    for name, each in costs.items():
        wall = median(each).wall
        print(f"{name:30}{wall:7.2f} s{wall / median(costs['no cache']).wall:8.3f} × no cache")
