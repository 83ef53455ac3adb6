"""The shards of the inputs that one step reads. The plan stores them until that step's turn.

Each shard has a line of its own, since one document of them all takes several times their memory
to write or to parse.
"""

import io
import json

import msgspec
from msgspec import Struct

from podreduce.errors import NotFound, OutputLost
from podreduce.io.inputs.shards import Shard
from podreduce.spec.protocol import PLAN_STAGE
from podreduce.workdir.access import Workdir
from podreduce.workdir.manifest import as_entry, from_entry
from podreduce.workdir.plan import Action


class Shards(Struct, frozen=True):
    """The shards of the inputs that one map reads."""

    shards: list[Shard]  # by task
    boundaries: list[bytes] | None = None  # with total order


class _FirstLine(Struct, frozen=True):
    count: int
    boundaries: list[bytes] | None


def write_shards(workdir: Workdir, action: Action, shards: Shards) -> None:
    with workdir.create(workdir.scratch.shards(workdir.uid, *action)) as out:
        for each in (_FirstLine(len(shards.shards), shards.boundaries), *shards.shards):
            out.write(as_entry(each) + b"\n")


def read_shards(workdir: Workdir, plan_uid: str, action: Action) -> Shards:
    url = workdir.scratch.shards(plan_uid, *action)
    try:
        lines = io.BytesIO(workdir.store.get(url))
        first = from_entry(lines.readline(), _FirstLine)
        shards = [from_entry(lines.readline(), Shard) for _ in range(first.count)]
        return Shards(shards, first.boundaries)
    except (NotFound, json.JSONDecodeError, UnicodeError, msgspec.ValidationError):
        raise OutputLost(f"{url} is missing or damaged", (), PLAN_STAGE) from None
