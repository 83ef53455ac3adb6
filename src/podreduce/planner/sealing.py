"""Sealing a stage: picking one successful attempt of each task.

A task may succeed twice, after a retry or as a backup, and the two outputs may differ if the
function is random. The seal picks one receipt for each task and saves the list of their files. All
later tasks read only that list, so they all see the same data.
"""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from podreduce.cache.restoring import receipts_of
from podreduce.errors import OutputLost
from podreduce.planner.idle_slots import idle_warnings
from podreduce.planner.loops import Rounds
from podreduce.planner.settings import Settings
from podreduce.storage.documents import save
from podreduce.workdir.access import Workdir
from podreduce.workdir.branches import branch_uid, manifest_of_branch
from podreduce.workdir.counters import Counters, too_many_skips
from podreduce.workdir.files import ChosenFiles
from podreduce.workdir.layout import is_absolute
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.results import StageResults, Stored, UsesFile
from podreduce.workdir.stages import Dataset, Size, Stage, StageUids
from podreduce.workdir.warnings import add_stage_warnings


class Chosen(NamedTuple):
    """What the picked attempts of a stage have stored, written and counted."""

    results: StageResults
    files: ChosenFiles
    total: Counters  # of the whole job so far


class JobProgress(NamedTuple):
    """The stages, counters and garbage of a job so far, from which its next stage is planned."""

    stages: Sequence[Stage]  # those that are valid
    counters: Counters
    known: dict[str, StageResults]  # results that need not be read from the store, by their seal
    garbage: Sequence[str] = ()
    forgotten: Sequence[StageUids] = ()


def seal(workdir: Workdir, manifest: Manifest, uid: str) -> JobProgress:
    """Picks one successful attempt of each task, and lists their outputs under `uid`."""
    manifest = with_branches_sealed(workdir, manifest, uid)
    results, files, total = choose_attempts(workdir, manifest)
    has_files = files.hand_on(uid, manifest.stage, manifest.others)
    _check_stored(workdir, manifest.stage, results)
    sizes = {name: Size.total(s.size for s in stored) for name, stored in results.files.items()}
    sealed = replace(manifest.stage, seal=uid, sizes=sizes, has_files=has_files)
    rounds = Rounds(workdir, manifest, sealed, results)
    total.add(rounds.counters)
    save(workdir.store, workdir.scratch.stage_results(uid), rounds.results)
    return JobProgress(
        rounds.stages, total, {uid: rounds.results}, rounds.garbage, rounds.forgotten
    )


def with_branches_sealed(workdir: Workdir, manifest: Manifest, uid: str) -> Manifest:
    """Seals the stages that have run beside the manifest's own, which is then the only one left."""
    for number, branch in enumerate(manifest.branches, 1):
        own = manifest_of_branch(workdir, manifest, branch)
        try:
            progress = seal(workdir, own, branch_uid(uid, number))
        except OutputLost as loss:  # the master would take these for tasks of the first branch
            loss.stage = own.stage.number if loss.stage is None else loss.stage
            raise
        others = [stage for stage in progress.stages if stage is not manifest.stage]
        manifest = replace(manifest, others=others, counters=progress.counters, branches=[])
    return manifest


def choose_attempts(workdir: Workdir, manifest: Manifest) -> Chosen:
    """Reads one receipt for each task. The commit does this for the last stage."""
    counters, uses = Counters(cache_stats=dict(manifest.stage.cache_stats)), dict[str, UsesFile]()
    files = ChosenFiles(workdir, manifest.plan)
    stored, slowest = defaultdict[Dataset, list[Stored]](list), dict[str, float]()
    for receipt in receipts_of(workdir, manifest):
        if receipt.uses:
            uses[receipt.uses.digest] = receipt.uses
        counters.add(receipt.counters)
        files.add(receipt.files)
        slowest = max(slowest, receipt.seconds, key=lambda seconds: sum(seconds.values()))
        for dataset, each in receipt.results.items():
            stored[dataset].append(replace(each, task=receipt.task))
    for join, kinds in counters.key_kinds.items():
        # A loop often ends when a side has run empty.
        if (warning := kinds.checked(join)) and not manifest.stage.round:
            counters.warn([warning])
    counters.warn(idle_warnings(manifest, slowest, Settings.of(workdir.assignment), counters))
    total, allowed = Counters(), workdir.assignment.skip_bad_records
    total.add(manifest.counters)
    total.add(counters)
    if total.skips > allowed:
        raise too_many_skips(allowed, total.skipped[-1])
    if not manifest.stage.round:  # a later round may still give what is missed
        add_stage_warnings(total)
    results = StageResults(counters=counters, files=stored, uses=list(uses.values()))
    return Chosen(results, files, total)


def _check_stored(workdir: Workdir, stage: Stage, results: StageResults) -> None:
    """One listing finds every lost file. Readers would find only one loss for each rerun."""
    scratch = workdir.scratch
    unseen = {
        scratch.result_file(stage.uid, dataset, each.name): each
        for dataset, stored in results.files.items()
        for each in stored
    }
    folders = {
        posixpath.dirname(each.name) if is_absolute(each.name) else scratch.results(stage.uid)
        for each in unseen.values()
    }
    for entry in chain.from_iterable(map(workdir.store.walk, folders)):
        if entry.url in unseen and unseen[entry.url].size.stored == entry.size:
            del unseen[entry.url]
    if lost := {each.task for each in unseen.values()}:
        message = f"The output of {len(lost)} of {stage.tasks} finished tasks is gone"
        raise OutputLost(message, sorted(lost))
