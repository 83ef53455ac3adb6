"""Whether a merge stage pays, and what shape it has.

Without one, each of R reducers reads from each of M maps. With G groups of maps and B bands of
partitions, there are G × B merge tasks, and M × B + R × G reads.
"""

import math
import os
from typing import NamedTuple

from podreduce.spec.limits import MAX_TASKS
from podreduce.workdir.partitions import MOST_SIZES_IN_RECEIPTS
from podreduce.workdir.stages import MergeShape

# `always` or `never` overrules the choice, for tests and the benchmark.
OVERRIDE_VARIABLE = "PODREDUCE_MERGE"

_TASK_BYTES = 256 << 20
_MOST_MAPS_IN_A_GROUP = 2000
_READ_SECONDS = 0.002  # of one slot's time, with several reads under way
_READS_PER_SECOND = 5500  # what S3 gives a new prefix
_BYTES_PER_SECOND = 30e6  # one task's reading, merging and writing
_START_SECONDS = 2  # of a pod
_LEAST_GAIN = 1.5  # the figures above are rough


class Shuffle(NamedTuple):
    """The measures of a shuffle that decide whether a merge stage pays."""

    maps: int
    reducers: int
    size: int
    pieces: int  # partitions that are not empty
    has_sizes: bool  # if not, every read needs another of the footer first
    is_remote: bool

    def reads(self, shape: MergeShape | None) -> int:
        of_maps = self.maps * shape.bands if shape else self.pieces
        of_merges = self.reducers * shape.groups if shape else 0
        footers_of_maps = 0 if self.has_sizes else of_maps
        footers_of_merges = 0 if of_merges <= MOST_SIZES_IN_RECEIPTS else of_merges
        return of_maps + of_merges + footers_of_maps + footers_of_merges


def choose_merge(shuffle: Shuffle, slots: int) -> MergeShape | None:
    shape = _shape(shuffle, slots)
    if override := os.environ.get(OVERRIDE_VARIABLE):
        return shape if override == "always" else None
    if not shuffle.is_remote:
        # A read from a folder costs no more than merging its bytes, so only the footers count.
        return None if shuffle.has_sizes or shuffle.maps < _MOST_MAPS_IN_A_GROUP else shape
    pays = _LEAST_GAIN * _seconds(shuffle, shape, slots) < _seconds(shuffle, None, slots)
    return shape if pays else None


def _shape(shuffle: Shuffle, slots: int) -> MergeShape:
    maps, reducers = shuffle.maps, shuffle.reducers
    busy_slots = min(slots, math.isqrt(math.isqrt(shuffle.pieces)))
    tasks = min(MAX_TASKS, max(1, busy_slots, math.ceil(shuffle.size / _TASK_BYTES)))
    cost_of_a_band = maps * (1 if shuffle.has_sizes else 2)
    least_groups = math.ceil(maps / _MOST_MAPS_IN_A_GROUP)
    bands = round(math.sqrt(tasks * reducers / cost_of_a_band))
    bands = max(1, min(reducers, bands, tasks // least_groups))
    return MergeShape(
        max(least_groups, min(maps, math.ceil(tasks / bands), MAX_TASKS // bands)), bands
    )


def _seconds(shuffle: Shuffle, shape: MergeShape | None, slots: int) -> float:
    """What the shuffle's reads take, with the merge stage and its seal if there is one."""
    reading = shuffle.reads(shape) * max(
        _READ_SECONDS / min(slots, shuffle.reducers), 1 / _READS_PER_SECOND
    )
    if shape is None:
        return reading
    tasks = shape.groups * shape.bands
    work = shuffle.size / _BYTES_PER_SECOND + tasks * _START_SECONDS
    return reading + work / min(slots, tasks) + _START_SECONDS
