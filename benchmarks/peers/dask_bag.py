"""Dask bag on two processes."""

import sys
from bisect import bisect
from operator import add, itemgetter
from pathlib import Path

import dask
import dask.bag

from benchmarks.peers import functions as f

key = itemgetter(0)


def wordcount(lines):
    counts = lines.map(f.words).flatten().foldby(key, lambda n, pair: n + pair[1], 0, add, 0)
    return counts.map(f.as_line)


def sort(lines, target):
    """A bag has no sort, so this groups by sampled ranges, and names each range's part itself."""
    pairs = lines.map(f.split)
    boundaries = sorted(map(key, pairs.take(4000)))[1000::1000]
    ranges = pairs.groupby(lambda pair: bisect(boundaries, pair[0]), npartitions=4, shuffle="disk")

    def write(number, group):
        with Path(target, f"part-{number}").open("w") as part:
            part.writelines(f"{f.as_line(pair)}\n" for pair in sorted(group, key=key))

    Path(target).mkdir()
    ranges.starmap(write).compute()


def sessions(lines):
    users = lines.map(f.click).groupby(key, npartitions=4, shuffle="disk")
    return users.map(lambda user: f.as_line((user[0], f.summary(c for _, c in user[1]))))


def grep(lines):
    return lines.filter(f.matches)


if __name__ == "__main__":
    workload, source, target = sys.argv[1:]
    dask.config.set(scheduler="processes", num_workers=2)
    lines = dask.bag.read_text(f"{source}/*").map(str.rstrip, "\n")
    if workload == "sort":
        sort(lines, target)
    else:
        globals()[workload](lines).to_textfiles(f"{target}/part-*", last_endline=True)
