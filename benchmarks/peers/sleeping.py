"""The calls of `jobs/sleeping.py` in DataChain and in Daft, each told only of its eight slots."""

import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

SLOTS = 8


def in_datachain(source, target, nap):
    import datachain

    def lines(file: datachain.File):
        yield from file.read_text().splitlines()

    # It keeps its database below the current folder, and would find an earlier run's there.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = datachain.read_storage(f"{source}/").gen(line=lines, output=str)
        slept = rows.settings(parallel=SLOTS).map(result=nap)
        slept.select("line", "result").to_parquet(f"{target}/part.parquet")


def in_daft(source, target, nap):
    import daft

    daft.set_runner_native(num_threads=SLOTS)
    rows = daft.read_text(f"{source}/*")
    rows.with_column("result", daft.func(nap)(rows["text"])).write_parquet(target)


def main(system, source, target, log):
    def nap(line: str) -> int:
        time.sleep(float(line.split()[1]))
        with open(log, "a") as file:
            file.write(f"{line}\n")
        return 1

    Path(target).mkdir(exist_ok=True)
    {"DataChain": in_datachain, "Daft": in_daft}[system](source, target, nap)


if __name__ == "__main__":
    main(*sys.argv[1:])
