"""Branches: map stages that run at the same time, as one stage of the master.

The master knows only the first of them, with the tasks of all. Each of the others keeps its own
number, entries, receipts and seal, so a loss or fixed code in one branch costs the others nothing.
A task finds its branch by its index, and from then on is a task of that stage alone.
"""

from collections.abc import Sequence
from itertools import accumulate

from msgspec.structs import replace

from podreduce.errors import OutputLost
from podreduce.workdir.access import Workdir
from podreduce.workdir.manifest import AnyInput, Manifest, read_manifest
from podreduce.workdir.stages import Stage


def joined(stages: Sequence[Stage]) -> list[Stage]:
    """The stages with their tasks numbered in one run, and named after the first."""
    starts = accumulate((stage.tasks for stage in stages), initial=0)
    return [
        replace(stage, first_task=start, runs_beside=stages[0].heads[0] if start else None)
        for stage, start in zip(stages, starts, strict=False)
    ]


def branch_uid(uid: str, number: int) -> str:
    """What a plan, a seal or a commit files a branch's documents under."""
    return f"{uid}-branch{number}"


def manifest_of_task(workdir: Workdir) -> Manifest:
    """That of the branch which the attempt's task belongs to."""
    manifest = read_manifest(workdir)
    for stage in manifest.others:
        is_own = 0 <= workdir.assignment.index - stage.first_task < stage.tasks
        if is_own and stage.uid in manifest.branches:
            return manifest_of_branch(workdir, manifest, stage.uid)
    return manifest


def manifest_of_branch(workdir: Workdir, manifest: Manifest, uid: str) -> Manifest:
    """What the manifest would be if that branch ran by itself."""
    stage = next(each for each in manifest.others if each.uid == uid)
    others = [each for each in (*manifest.others, manifest.stage) if each is not stage]
    stage_input = input_of(workdir, stage)
    return replace(manifest, others=others, stage=stage, input=stage_input, branches=[])


def input_of(workdir: Workdir, stage: Stage) -> AnyInput:
    """It is in the manifest that was stored when the stage was first chosen."""
    try:
        return read_manifest(workdir, stage.uid).input
    except OutputLost as error:
        raise OutputLost(str(error), (), stage.number) from None
