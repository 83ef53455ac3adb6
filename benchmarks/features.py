"""Each feature beside the plain way to do the same, and its target in wall time.

The two ways take turns, and must give the same result. A command is timed from its start to its
exit, and a call such as `job.test` inside this process.
"""

import os
import shutil
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import podreduce as mr
from benchmarks import data, laptop
from benchmarks.jobs import features as jobs
from benchmarks.peers import loops

_FOLDER = data.FOLDER / "features"
_ROWS, _USERS, _EDGES, _FILES, _TEST_ROWS = 1_000_000, 500_000, 500_000, 20_000, 200_000
_ORDERS, _NAMES = _FOLDER / "orders.parquet", _FOLDER / "users.parquet"
_DECIMALS, _FLOATS = _FOLDER / "decimals.parquet", _FOLDER / "floats.parquet"
_GRAPH, _ONE_LINE = _FOLDER / "edges.txt", _FOLDER / "count.txt"


class Run(NamedTuple):
    """What one way took, and a digest of its result."""

    wall: float
    cpu: float
    digest: object


Way = Callable[[], Run]


class Case(NamedTuple):
    """A feature, which may take `most_times` as long as the plain way, or `most_seconds`."""

    name: str
    ours: Way
    plain_name: str
    plain: Way
    most_times: float | None = None
    most_seconds: float | None = None


def _command(*words: object) -> Way:
    def run() -> Run:
        shutil.rmtree(laptop.OUTPUT, ignore_errors=True)
        os.sync()  # or a way that syncs would pay for the one before it
        cost = laptop.run(list(words))
        return Run(cost.wall, cost.cpu, _digest_of_output(laptop.OUTPUT))

    return run


def _job(name: str, *options: object, variables: tuple[str, ...] = ()) -> Way:
    run = [laptop.PODREDUCE, "run", f"{jobs.__file__}:{name}", "-o", laptop.OUTPUT]
    return _command("env", *variables, *run, *options)


def _loop(name: str, *inputs: Path) -> Way:
    return _command(sys.executable, "-P", loops.__file__, name, laptop.OUTPUT, *inputs)


def _call(function: Callable[[Any], Any], given: Callable[[], Any], digest: Callable) -> Way:
    def run() -> Run:
        argument = given()
        wall, cpu = time.perf_counter(), time.process_time()
        result = function(argument)
        return Run(time.perf_counter() - wall, time.process_time() - cpu, digest(result))

    return run


def _digest_of_output(folder: Path) -> object:
    for extension, read in (("csv", pl.read_csv), ("jsonl", pl.read_ndjson)):
        if parts := sorted(folder.glob(f"part-*.{extension}")):
            return _digest_of_table(pl.concat(map(read, parts)))
    if files := sorted(folder.glob("*/*.txt")):
        return hash(tuple((str(file), file.read_bytes()) for file in files))
    return data.digest(folder, ordered=False)


def _digest_of_table(table: Any) -> object:
    frame = pl.DataFrame(table)
    return frame.columns, hash(frame.hash_rows().to_numpy().tobytes())


def _test_rows() -> list[tuple[str, dict[str, Any]]]:
    rows = pq.read_table(_ORDERS).slice(0, _TEST_ROWS).to_pylist()
    return [("orders", row | {"user": row["user"] % 1000}) for row in rows]


def _totals_in_a_loop(pairs: list[tuple[str, dict[str, Any]]]) -> list[tuple[int, float]]:
    groups = defaultdict(list)
    for path, row in pairs:
        for key, value in jobs.amounts(path, row):
            groups[key].append(value)
    return sorted((key, sum(values)) for key, values in groups.items())


def _in_cents(totals: list[tuple[int, float]]) -> object:
    return [(key, round(100 * total)) for key, total in totals]


@cache
def _csv_output() -> mr.Result:
    return jobs.copy.run(_ORDERS, _FOLDER / "csv", output_format="csv", overwrite=True)


def _read_with_polars(result: mr.Result) -> Any:
    return pl.read_csv(result.parts, infer_schema=False)


CASES = [
    Case(
        "CSV output",
        _job("copy", "-i", _ORDERS, "--output-format", "csv"),
        "our JSON Lines",
        _job("copy", "-i", _ORDERS, "--output-format", "jsonl"),
        most_times=1.4,
    ),
    Case(
        "four of mr.agg, many keys",
        _job("aggregates", "-i", _ORDERS),
        "a reduce by hand",
        _job("by_hand", "-i", _ORDERS),
        most_times=1,
    ),
    Case(
        "mr.components",
        _job("components", "-i", _GRAPH),
        "union-find",
        _loop("union_find", _GRAPH),
        most_times=3,
    ),
    Case(
        f"{_FILES:,} files",
        _job("files", "-i", _ONE_LINE, "--output-format", "files"),
        "a loop and a sync",
        _loop("files", _ONE_LINE),
        most_times=3,
    ),
    Case(
        f"job.test, {_TEST_ROWS:,} dicts",
        _call(jobs.totals.test, _test_rows, _in_cents),
        "a loop",
        _call(_totals_in_a_loop, _test_rows, _in_cents),
        most_times=5,
    ),
    Case(
        "to_arrow() of CSV",
        _call(mr.Result.to_arrow, _csv_output, _digest_of_table),
        "Polars",
        _call(_read_with_polars, _csv_output, _digest_of_table),
        most_times=2,
    ),
    Case(
        "a shuffle join",
        _job(
            "join",
            *("--named-input", "orders", _ORDERS, "--named-input", "users", _NAMES),
            variables=("PODREDUCE_JOIN=shuffle",),
        ),
        "a loop",
        _loop("join", _ORDERS, _NAMES),
        most_times=1.5,
    ),
    Case(
        "Decimals from Parquet",
        _job("revenues", "-i", _DECIMALS),
        "the same as floats",
        _job("revenues", "-i", _FLOATS),
    ),
    Case(
        "a job of one line",
        _job("copy", "-i", _ONE_LINE),
        "a loop",
        _loop("copy", _ONE_LINE),
        most_seconds=0.4,
    ),
]


def main(repeats: int) -> None:
    _generate()
    print(f"{'':26}{'wall':>6}{'CPU':>7}  {'the plain way':19}{'wall':>6}{'CPU':>7}{'ratio':>7}")
    for case in CASES:
        runs = [(case.ours(), case.plain()) for _ in range(repeats)]
        if any(ours.digest != plain.digest for ours, plain in runs):
            raise SystemExit(f"{case.name}: the result differs from that of {case.plain_name}")
        (wall, cpu), (plain_wall, plain_cpu) = map(_medians, zip(*runs, strict=True))
        print(
            f"{case.name:26}{wall:6.2f}{cpu:7.2f}  {case.plain_name:19}{plain_wall:6.2f}"
            f"{plain_cpu:7.2f}{wall / plain_wall:7.2f}  {_verdict(case, wall, plain_wall)}",
            flush=True,
        )


def _medians(runs: tuple[Run, ...]) -> tuple[float, float]:
    return statistics.median(run.wall for run in runs), statistics.median(run.cpu for run in runs)


def _verdict(case: Case, wall: float, plain_wall: float) -> str:
    if case.most_seconds:
        return f"{'meets' if wall <= case.most_seconds else 'MISSES'} {case.most_seconds} s"
    if case.most_times:
        return f"{'meets' if wall <= case.most_times * plain_wall else 'MISSES'} {case.most_times}"
    return "no target"


def _generate() -> None:
    if _ONE_LINE.exists():
        return
    _FOLDER.mkdir(parents=True, exist_ok=True)
    draw = np.random.default_rng(0)

    def write(path: Path, **columns: Any) -> None:
        pq.write_table(pa.table(columns), path, row_group_size=_ROWS // 8)

    shops = draw.integers(10_000, size=_ROWS)
    write(
        _ORDERS,
        order=np.arange(_ROWS),
        user=draw.integers(_USERS, size=_ROWS),
        shop=shops,
        amount=draw.integers(100_000, size=_ROWS) / 100,
        reference=[f"ref-{number:028x}" for number in draw.integers(2**63, size=_ROWS).tolist()],
    )
    write(_NAMES, user=np.arange(_USERS), name=[f"user {number}" for number in range(_USERS)])
    # Floats hold quarters exactly, so both types give the same sums.
    quarters = {"price": 4000, "discount": 3, "tax": 2}
    floats = {name: draw.integers(most, size=_ROWS) / 4 for name, most in quarters.items()}
    write(_FLOATS, shop=shops, **floats)
    money = pa.decimal128(15, 2)
    write(_DECIMALS, shop=shops, **{n: pa.array(each).cast(money) for n, each in floats.items()})
    np.savetxt(_GRAPH, draw.integers(_EDGES, size=(_EDGES, 2)), "%d")
    _ONE_LINE.write_text(f"{_FILES}\n")  # last, so that it vouches for the others
