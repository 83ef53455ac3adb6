"""Dask bag on two processes."""

import sys
from bisect import bisect
from operator import add, itemgetter

import dask
import dask.bag

from benchmarks.peers import functions as f

key = itemgetter(0)


def wordcount(lines):
    counts = lines.map(f.words).flatten().foldby(key, lambda n, pair: n + pair[1], 0, add, 0)
    return counts.map(f.as_line)


def sort(lines):
    """A bag has no sort, so this groups by sampled ranges. Small ints hash to themselves."""
    pairs = lines.map(f.split)
    sample = sorted(map(key, pairs.take(4000)))
    boundaries = sample[1000::1000]
    ranges = pairs.groupby(lambda pair: bisect(boundaries, pair[0]), npartitions=4, shuffle="disk")
    return ranges.map(lambda group: sorted(group[1], key=key)).flatten().map(f.as_line)


def sessions(lines):
    users = lines.map(f.click).groupby(key, npartitions=4, shuffle="disk")
    return users.map(lambda user: f.as_line((user[0], f.summary(c for _, c in user[1]))))


def grep(lines):
    return lines.filter(f.matches)


if __name__ == "__main__":
    workload, source, target = sys.argv[1:]
    dask.config.set(scheduler="processes", num_workers=2)
    lines = dask.bag.read_text(f"{source}/*").map(str.rstrip, "\n")
    globals()[workload](lines).to_textfiles(f"{target}/part-*", last_endline=True)
