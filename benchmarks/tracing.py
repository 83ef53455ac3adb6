"""What the file tracer costs a map, and the memory of a job that opens a million files."""

import json
import shutil
import statistics
import subprocess
import sys

from benchmarks import data, laptop
from benchmarks.jobs import file_calls

_FILES, _TASKS = 1_000_000, 8


def main(repeats: int) -> None:
    folder = data.FOLDER / "images"
    if not (done := folder / "done").exists():
        for task in range(_TASKS):
            (folder / str(task)).mkdir(parents=True, exist_ok=True)
            for number in range(_FILES // _TASKS):
                (folder / str(task) / str(number)).touch()
        done.touch()
    _calls(folder / "0", repeats)
    (listing := data.FOLDER / "folders.txt").write_text(
        "".join(f"{folder}/{task}\n" for task in range(_TASKS))
    )
    cache = data.FOLDER / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    command = laptop.ours("open_files", listing, "--split-size", len(f"{folder}/0\n"))
    for name, more in (
        ("no cache", []),
        ("a cache", ["--cache", cache]),
        ("a rerun", ["--cache", cache]),
    ):
        cost = laptop.run([*command, *more])
        print(f"{_FILES:,} files, {name}: {cost.wall:.1f} s, {cost.largest:.0f} MiB in one process")


def _calls(folder: object, repeats: int) -> None:
    (listing := data.FOLDER / "folder.txt").write_text(f"{folder}\n")
    inside, outside = [], []
    for _ in range(repeats):
        plain = [sys.executable, file_calls.__file__, str(folder)]
        outside.append(json.loads(subprocess.check_output(plain)))
        laptop.run(laptop.ours("file_calls", listing))
        lines = next(laptop.OUTPUT.glob("part-*")).read_text().splitlines()
        inside.append({name: float(time) for name, time in (each.split("\t") for each in lines)})
    for name in outside[0]:
        ours, plain = (statistics.median(run[name] for run in runs) for runs in (inside, outside))
        print(
            f"{name:24}{ours:6.2f} µs in a map, {plain:6.2f} µs outside: {ours / plain:.1f} times"
        )
