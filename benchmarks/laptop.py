"""`podreduce run` beside its peers, and at ten times the size. Two workers, four reducers."""

import shutil
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks import data
from benchmarks.measure import Cost, measure, median

JOBS = Path(__file__).with_name("jobs")
OUTPUT = data.FOLDER / "output"
PODREDUCE = Path(sys.executable).with_name("podreduce")
SPARK = {"PySpark": ["spark", "idiomatic"], "PySpark tuned": ["spark", "tuned"]}
PEERS = SPARK | {"Dask bag": ["dask_bag"], "DuckDB": ["duckdb_sql"], "floor": ["floor"]}
BY_HAND = "podreduce by hand"


class Workload(NamedTuple):
    name: str
    input: str
    ordered: bool = False


WORKLOADS = [
    Workload("wordcount", "text"),
    Workload("sort", "records", ordered=True),
    Workload("sessions", "clicks"),
    Workload("grep", "records"),
]


def ours(job: str, source: Path, *options: object) -> list[object]:
    where = ["-i", source, "-o", OUTPUT, "--reducers", 4, "--parallelism", 2]
    return [PODREDUCE, "run", JOBS / f"{job}.py", *where, *options]


def peer(name: str, workload: str, source: Path) -> list[object]:
    module, *manner = PEERS[name]
    return [sys.executable, "-m", f"benchmarks.peers.{module}", *manner, workload, source, OUTPUT]


def run(command: list[object]) -> Cost:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    return measure(command)


def compare(workload: Workload, peers: list[str], repeats: int) -> dict[str, Cost]:
    source = data.generated(workload.input)
    commands = {"podreduce": ours(workload.name, source)}
    if workload.name == "wordcount":
        commands[BY_HAND] = ours("wordcount_by_hand", source)
    commands |= {name: peer(name, workload.name, source) for name in peers}
    costs, digests = defaultdict(list), {}
    for _ in range(repeats):  # interleaved, so that a slow spell falls on all alike
        for name, command in commands.items():
            costs[name].append(run(command))
            if name != "floor":
                digests[name] = data.digest(OUTPUT, workload.ordered)
            if len(set(digests.values())) > 1:
                raise SystemExit(f"{workload.name}: the outputs differ: {digests}")
    medians = {name: median(each) for name, each in costs.items()}
    _print_table(f"{workload.name}, {data.size_of(source) / 1e6:.0f} MB", medians)
    return medians


def _print_table(title: str, costs: dict[str, Cost]) -> None:
    spark = min((costs[name].wall for name in SPARK if name in costs), default=None)
    print(f"\n{title:24}{'wall s':>8}{'CPU s':>8}{'MiB':>7}  × PySpark   (outputs agree)")
    for name, cost in costs.items():
        ratio = f"{spark / cost.wall:9.1f}" if spark else ""
        print(f"  {name:22}{cost.wall:8.2f}{cost.cpu:8.2f}{cost.memory:7.0f}{ratio}", flush=True)


def ten_times(workload: Workload, repeats: int) -> None:
    small, large = data.generated(workload.input), data.generated(workload.input, 10)
    run(peer("DuckDB", workload.name, large))
    expected = data.digest(OUTPUT, workload.ordered)
    costs = defaultdict(list)
    for _ in range(repeats):
        for source in (small, large):
            costs[source].append(run(ours(workload.name, source, "--memory", "512Mi")))
        if data.digest(OUTPUT, workload.ordered) != expected:
            raise SystemExit(f"{workload.name}: the output differs from DuckDB's")
    before, after = median(costs[small]).wall, median(costs[large]).wall
    per_byte = after / data.size_of(large) / (before / data.size_of(small))
    print(
        f"{workload.name:10} {data.size_of(large) / 1e9:.1f} GB in {after:.1f} s: "
        f"{per_byte:.2f} × the small run's time per byte; "
        f"largest task {max(cost.largest for cost in costs[large]):.0f} MiB of 512",
        flush=True,
    )
