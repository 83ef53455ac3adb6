"""`podreduce run` with no flags for speed, beside its peers and at ten times the size."""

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
PEERS_PYTHON = Path("build/peers/bin/python").absolute()

# A peer gets a network of its own, with only loopback, and sends no statistics.
_ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
_ISOLATED += ["env", "DO_NOT_TRACK=true", "DAFT_ANALYTICS_ENABLED=0", "DATACHAIN_NO_ANALYTICS=1"]

# A peer's name begins with its system's. We are compared with the best way of each system.
PEERS = {
    "PySpark": (PEERS_PYTHON, "spark", "idiomatic"),
    "PySpark tuned": (PEERS_PYTHON, "spark", "tuned"),
    "DuckDB": (sys.executable, "duckdb_sql"),
    "floor": (sys.executable, "floor"),
    "Polars elements": (PEERS_PYTHON, "polars_frames", "elements"),
    "Polars batches": (PEERS_PYTHON, "polars_frames", "batches"),
    "Daft threads": (PEERS_PYTHON, "daft_frames", "threads"),
    "Daft processes": (PEERS_PYTHON, "daft_frames", "processes"),
    "pyarrow": (sys.executable, "arrow_script"),
}
# These ways were never their system's fastest, and take minutes.
USUAL_PEERS = [name for name in PEERS if name not in ("PySpark", "Daft threads", "Polars elements")]
_ON_TEXT = ("PySpark", "PySpark tuned", "floor", "DuckDB")
_ON_ROWS = ("Daft threads", "Daft processes", "Polars elements", "Polars batches")
_ON_PIPELINES = ("PySpark tuned",)
_REJECTED = f"{OUTPUT}-rejected"
_JSON = "--output-format jsonl"
_PARQUET = "--output-format parquet"
_ORDERS = f"{_PARQUET} --columns country,quantity,price"


class Workload(NamedTuple):
    name: str
    input: str
    peers: tuple[str, ...]  # the last is the quickest way to the right answer
    options: str = ""
    ordered: bool = False
    job: str = ""  # if it is not called as the workload is

    @property
    def program(self) -> str:
        return self.job or self.name


WORKLOADS = [
    Workload("orders", "orders", _ON_ROWS, _PARQUET),
    Workload("quoted", "quoted", _ON_ROWS, _PARQUET, job="orders"),
    Workload("events", "events", _ON_ROWS, _PARQUET),
    Workload("documents", "documents", _ON_ROWS, _PARQUET),
    Workload("convert", "users", _ON_ROWS, _PARQUET),
    Workload("orders_tables", "orders", ("pyarrow",), _ORDERS),
    Workload("convert_tables", "users", ("pyarrow",), _PARQUET),
    Workload("wordcount", "text", _ON_TEXT),
    Workload("sort", "records", _ON_TEXT, ordered=True),
    Workload("sessions", "clicks", _ON_TEXT),
    Workload("corpus", "crawl", _ON_PIPELINES, f"{_JSON} --named-output rejected {_REJECTED}"),
    Workload("tfidf", "crawl", _ON_PIPELINES, _JSON),
    Workload("pagerank", "links", _ON_PIPELINES),
]


def ours(job: str, source: Path, *options: object) -> list[object]:
    """A job that has no file here is the example of that name."""
    file = next(filter(Path.exists, (JOBS / f"{job}.py", Path(f"examples/{job}.py"))))
    return [PODREDUCE, "run", file, "-i", source, "-o", OUTPUT, *options]


def peer(name: str, workload: str, source: Path) -> list[object]:
    python, module, *manner = PEERS[name]
    return isolated(python, module, *manner, workload, source, OUTPUT)


def isolated(python: object, module: str, *arguments: object) -> list[object]:
    return [*_ISOLATED, python, "-m", f"benchmarks.peers.{module}", *arguments]


def run(command: list[object]) -> Cost:
    for folder in (OUTPUT, _REJECTED):
        shutil.rmtree(folder, ignore_errors=True)
    return measure(command)


def compare(workload: Workload, peers: list[str], repeats: int) -> dict[str, Cost]:
    source = data.generated(workload.input)
    commands = {"podreduce": ours(workload.program, source, *workload.options.split())}
    commands |= {
        name: peer(name, workload.program, source) for name in workload.peers if name in peers
    }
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
    print(f"\n{title:26}{'wall s':>8}{'CPU s':>8}{'MiB':>7}  × our time   (outputs agree)")
    for name, cost in costs.items():
        ratio = cost.wall / costs["podreduce"].wall
        print(
            f"  {name:24}{cost.wall:8.2f}{cost.cpu:8.2f}{cost.memory:7.0f}{ratio:9.2f}", flush=True
        )


def ten_times(workload: Workload, repeats: int) -> None:
    small, large = data.generated(workload.input), data.generated(workload.input, 10)
    theirs = run(peer(workload.peers[-1], workload.program, large)).wall
    expected = data.digest(OUTPUT, workload.ordered)
    costs = defaultdict(list)
    for _ in range(repeats):
        for source in (small, large):
            costs[source].append(
                run(ours(workload.program, source, "--memory", "512Mi", *workload.options.split()))
            )
        if data.digest(OUTPUT, workload.ordered) != expected:
            raise SystemExit(f"{workload.name}: the output differs from {workload.peers[-1]}'s")
    before, after = median(costs[small]).wall, median(costs[large]).wall
    per_byte = after / data.size_of(large) / (before / data.size_of(small))
    print(
        f"{workload.name:14} {data.size_of(large) / 1e9:.1f} GB in {after:.1f} s: "
        f"{per_byte:.2f} × the small run's time per byte; "
        f"largest task {max(cost.largest for cost in costs[large]):.0f} MiB of 512; "
        f"{workload.peers[-1]} takes {theirs / after:.2f} × our time",
        flush=True,
    )
