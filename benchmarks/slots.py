"""How much of eight slots a slow function keeps busy, beside DataChain and Daft."""

import shutil
from pathlib import Path

from benchmarks import data, laptop
from benchmarks.measure import median

RECORDS = 1600
SECONDS = 0.1  # of each slow call

_SLOTS = 8
_LOADS = {  # how long a call takes, in each file
    "one small file": [SECONDS],
    "all the cost in one of eight files": [0, 0, 0, SECONDS, 0, 0, 0, 0],
}
_PEERS = ("DataChain", "Daft")
_INPUT = data.FOLDER / "slots"
_LOG = data.FOLDER / "slots.log"


def main(repeats: int) -> None:
    """A peer runs once, since it may take all 160 s."""
    ours = laptop.ours("sleeping", _INPUT, "--param", f"log={_LOG}", "--parallelism", _SLOTS)
    for title, delays in _LOADS.items():
        lines = _write(delays)
        print(f"{RECORDS * SECONDS:.0f} s of calls, {title}")
        _compare("podreduce", ours, lines, repeats)
        for name in _PEERS:
            command = laptop.isolated(laptop.PEERS_PYTHON, "sleeping", name, _INPUT, laptop.OUTPUT)
            _compare(name, [*command, _LOG], lines, 1)


def _compare(name: str, command: list[object], lines: set[str], repeats: int) -> None:
    costs, doubled = [], 0
    for _ in range(repeats):
        _LOG.write_text("")
        costs.append(laptop.run(command))
        calls = _LOG.read_text().splitlines()
        if set(calls) != lines:
            raise SystemExit(f"{name} did not call the function for every record")
        doubled = max(doubled, sum(float(call.split()[1]) > 0 for call in calls) - RECORDS)
    wall = median(costs).wall
    print(
        f"  {name:10}{wall:6.1f} s{RECORDS * SECONDS / (_SLOTS * wall):6.0%} of {_SLOTS} slots busy"
        f"{doubled / RECORDS:7.1%} of slow calls made twice",
        flush=True,
    )


def _write(delays: list[float]) -> set[str]:
    """Writes a file for each delay. Returns their lines, which differ but are equally long."""
    shutil.rmtree(_INPUT, ignore_errors=True)
    _INPUT.mkdir(parents=True)
    written = set[str]()
    for number, seconds in enumerate(delays):
        lines = [f"{number}-{record:04} {seconds:.3f}" for record in range(RECORDS)]
        Path(_INPUT, f"{number}.txt").write_text("".join(f"{line}\n" for line in lines))
        written.update(lines)
    return written
