"""Choosing between a broadcast join and a shuffle join.

The choice waits until the right side is stored, so it is made from the real size. If that would
take less than 96 MiB as Python's objects, whatever the pod's memory, every task of the join reads
all of it, and the two helper steps never run. If not, those steps find the matches of each left
pair.

`GraphState.is_broadcast` applies the choice, and `split_assigner.py` hands each task its share of
the sides. `job/joins.py` describes the steps.
"""

import os
import sys

from podreduce.job.joins import FinalJoinMapper
from podreduce.workdir.plan import Join
from podreduce.workdir.stages import Size

JOIN_VARIABLE = "PODREDUCE_JOIN"  # chooses the method, for tests and the benchmark

_BROADCAST_MEMORY = 96 << 20
# What a task spends on holding the right side, as Python's objects.
_MEMORY_PER_PAIR, _MEMORY_PER_ENCODED_BYTE = 200, 8


def plan_join(mapper: FinalJoinMapper) -> Join:
    forced = {"shuffle": 0, "broadcast": sys.maxsize}.get(os.environ.get(JOIN_VARIABLE, ""))
    return Join(mapper.right, mapper.replies, _BROADCAST_MEMORY if forced is None else forced)


def can_broadcast(join: Join, right: Size) -> bool:
    return _MEMORY_PER_PAIR * right.pairs + _MEMORY_PER_ENCODED_BYTE * right.plain < join.memory
