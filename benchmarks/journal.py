"""What the journal costs functions of many speeds, and what it saves after a `kill -9`."""

import subprocess
import time

from benchmarks import data, laptop
from benchmarks.measure import measure, median
from tests.support.command import kill_tree

_SECONDS = 5  # that each job's calls take in all
_SHAPES = [(1e-6, 8), (1e-4, 8), (1e-3, 8), (3e-3, 8), (0.01, 8), (0.01, 10**4), (0.01, 10**6)]
_SHAPES += [(0.1, 10**5), (1, 8), (1, 2 * 10**6)]


def main(repeats: int) -> None:
    for seconds, size in _SHAPES:
        command = _job(round(_SECONDS / seconds), seconds, size)
        pairs = [
            (laptop.run(command), laptop.run([*command, "--param", "plain="]))
            for _ in range(repeats)
        ]
        ours, plain = map(median, zip(*pairs, strict=True))
        print(f"{seconds:8g} s a record, {size:>9,} bytes: {ours.wall / plain.wall:.3f} × the time")
    for records in (1000, 10_000):
        cost = laptop.run(_job(records, 0.003, 10_000))
        print(f"{records:,} records of 3 ms and 10 kB: {cost.largest:.0f} MiB in one process")
    _killed()


def _job(records: int, seconds: float, size: int) -> list[object]:
    (source := data.FOLDER / "numbers.txt").write_text("".join(f"{n}\n" for n in range(records)))
    params = ["--param", f"seconds={seconds}", "--param", f"size={size}"]
    options = ["--parallelism", 1, "--split-size", "1Gi", "--output-format", "pairs"]
    return laptop.ours("spinning", source, *params, *options)


def _killed() -> None:
    """Every process of the run is killed at once, so none can store anything more."""
    (log := data.FOLDER / "calls.log").write_text("")
    (source := data.FOLDER / "numbers.txt").write_text("".join(f"{n}\n" for n in range(500)))
    command = laptop.ours("logged_calls", source, "--param", f"log={log}", "--parallelism", 1)
    with subprocess.Popen(list(map(str, [*command, "--overwrite"]))) as run:
        while log.stat().st_size < 400:
            time.sleep(0.005)
        kill_tree(run.pid)
    measure([*command, "--overwrite", "--resume"])
    print(f"500 records of 20 ms, killed at 80 % and resumed: {log.stat().st_size} calls")
