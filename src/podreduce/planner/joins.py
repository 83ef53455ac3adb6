"""Choosing between a broadcast join and a shuffle join.

The right side is always computed and stored first, so the choice is made from its real size. If it
fits in a task's memory, every task of the join reads all of it, and the join's two helper steps
never run. If not, those steps find the matches of each left pair. `job/joins.py` describes the
steps, and `worker/functions/joins.py` runs their maps.
"""

import os
import sys

from podreduce.job.joins import JoinMapper
from podreduce.workdir.plan import Join
from podreduce.workdir.stages import Size

JOIN_VARIABLE = "PODREDUCE_JOIN"  # chooses the method, for tests and the benchmark

_BROADCAST_MEMORY = 96 << 20
# What a task spends on holding the right side, as Python's objects.
_BYTES_OF_A_PAIR, _BYTES_OF_A_BYTE = 200, 8


def plan_join(mapper: JoinMapper) -> Join:
    forced = {"shuffle": 0, "broadcast": sys.maxsize}.get(os.environ.get(JOIN_VARIABLE, ""))
    return Join(mapper.right, mapper.replies, _BROADCAST_MEMORY if forced is None else forced)


def can_broadcast(join: Join, right: Size) -> bool:
    return _BYTES_OF_A_PAIR * right.pairs + _BYTES_OF_A_BYTE * right.plain < join.memory
