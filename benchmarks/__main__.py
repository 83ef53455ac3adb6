"""The benchmark. docs/performance.md has its method and the current figures."""

import argparse
from pathlib import Path

from benchmarks import (
    api_calls,
    chart,
    data,
    features,
    journal,
    laptop,
    made_up,
    merge,
    reuse,
    sampling,
    scale,
    slots,
    tracing,
)

PARTS = {
    "peers": "each workload beside Polars and Daft, or PySpark and DuckDB (the default)",
    "large": "ten times the size, with tasks of 512 MiB",
    "features": "CSV, files, mr.agg, joins and more, each beside the plain way and its target",
    "cache": "a hundred days with the cache, one more day, and a corpus run again",
    "tracing": "what the file tracer costs a map, and a job that opens a million files",
    "calls": "mr.concurrent on a long tail beside a thread pool, and its use of per_second",
    "journal": "what the journal costs functions from 1 µs to 1 s, and what it saves",
    "sampling": "what the profile costs a task, and a task's start",
    "slots": "the share of eight slots that a slow function keeps busy, beside DataChain and Daft",
    "merge": "requests and time on a real S3 server, with and without the merge stage",
    "scale": "the scheduler, the seals and a merge at the paper's scale, simulated",
    "spark-on-cluster": "a tiny and a 100 MB word count, beside Spark on the development cluster",
    "cluster": "a 1 GB word count through S3; this and the next six need `dev/cluster run`",
    "sort": "a 5 GB sort with tasks of 512 MiB, checked for order and content",
    "files": "10,000 and 100,000 small files, in and out",
    "pods": "a tiny job and 200 trivial tasks, beside batch/v1 Jobs",
    "rounds": "a loop of 1 and of 11 small rounds, beside a one-pod Job",
    "slots-on-cluster": "the share of four pods that a slow function in one small file keeps busy",
    "operator": "10,000 tasks whose pods the benchmark finishes itself, and 100 jobs at once",
}
_ON_A_LAPTOP = {
    "features": features,
    "cache": reuse,
    "tracing": tracing,
    "calls": api_calls,
    "journal": journal,
    "sampling": sampling,
    "slots": slots,
    "merge": merge,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "make bench ARGS=...",
        epilog="\n".join(f"{name:18}{text}" for name, text in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("part", nargs="?", choices=PARTS, default="peers")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workload", action="append", choices=[w.name for w in laptop.WORKLOADS])
    parser.add_argument("--peers", nargs="*", choices=laptop.PEERS, default=laptop.USUAL_PEERS)
    parser.add_argument("--chart", type=Path, help="write the comparison here, as SVG")
    options = parser.parse_args()
    data.FOLDER.mkdir(parents=True, exist_ok=True)
    workloads = [w for w in laptop.WORKLOADS if w.name in (options.workload or [w.name])]

    if options.part == "peers":
        results = {w.name: laptop.compare(w, options.peers, options.repeats) for w in workloads}
        if options.chart:
            options.chart.write_text(chart.draw(results))
    elif options.part == "large":
        for workload in workloads:
            laptop.ten_times(workload, options.repeats)
    elif options.part == "scale":
        scale.main()
        made_up.main(200_000, 5000)
    elif options.part in _ON_A_LAPTOP:
        _ON_A_LAPTOP[options.part].main(options.repeats)
    elif options.part == "spark-on-cluster":
        from benchmarks import spark_on_cluster

        spark_on_cluster.main(options.repeats)
    else:
        from benchmarks import cluster

        cluster.PARTS[options.part](options.repeats)


if __name__ == "__main__":
    main()
