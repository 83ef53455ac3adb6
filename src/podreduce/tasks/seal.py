"""The seal task: choose one attempt of each task, so that all the next tasks read the same."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from podreduce.errors import OutputLost
from podreduce.programs.boundaries import step_boundaries
from podreduce.spec.protocol import Report
from podreduce.workdir import receipts
from podreduce.workdir.files import ChosenFiles
from podreduce.workdir.manifest import (
    EarlierPart,
    Manifest,
    as_entry,
    read_manifest,
    write_manifest,
)
from podreduce.workdir.partitions import PartitionTable
from podreduce.workdir.receipts import Receipt
from podreduce.workdir.tally import Tally
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    manifest, tally = read_manifest(context.workdir), Tally()
    files = ChosenFiles(context.workdir, bool(manifest.plan.named_outputs))

    def gathered() -> Iterator[Receipt]:
        for receipt in receipts.gather(context.workdir, manifest, tally):
            files.add(receipt.files)
            yield receipt
        files.hand_on()

    follows_maps = not manifest.map_outputs
    if follows_maps and manifest.plan.steps[context.assignment.step].reducers:
        _seal_for_reducers(context, manifest, tally, gathered())
    else:
        _seal_for_next_step(context, manifest, tally, gathered())
    return Report(counters=tally.all_counters(), warning=tally.latest_warning)


def _seal_for_reducers(
    context: Context, manifest: Manifest, tally: Tally, chosen: Iterable[Receipt]
) -> None:
    sizes: dict[str, int] = {}
    kinds: dict[str, set[str]] = defaultdict(set)
    with tempfile.TemporaryFile(dir=context.spill_folder) as file:
        table = PartitionTable(file, manifest.plan.steps[context.assignment.step].reducers)
        for receipt in chosen:
            table.add_map(receipt.sizes)
            sizes[receipt.uid] = sum(receipt.sizes)
            if receipt.input_name:
                kinds[receipt.input_name].update(receipt.key_kinds)
        _check_outputs(context, sizes)
        tally.warnings += _key_warnings(kinds)
        entries = context.progress.ticking(table.entries())
        write_manifest(context.workdir, manifest.plan, tally, entries, map_outputs=list(sizes))


def _seal_for_next_step(
    context: Context, manifest: Manifest, tally: Tally, chosen: Iterable[Receipt]
) -> None:
    sizes = {r.uid: sum(r.sizes) for r in chosen}
    _check_outputs(context, sizes)
    entries = (
        as_entry(EarlierPart(context.scratch.output(context.workdir.manifest_uid, uid), size))
        for uid, size in sizes.items()
    )
    shape = manifest.plan.steps[context.assignment.step + 1]
    boundaries = step_boundaries(context, shape, list(sizes)) if shape.total_order else None
    write_manifest(context.workdir, manifest.plan, tally, entries, boundaries=boundaries)


def _check_outputs(context: Context, sizes: Mapping[str, int]) -> None:
    """One listing finds every lost output. Reducers would find only one loss for each rerun."""
    listing = context.store.list(context.scratch.outputs(context.workdir.manifest_uid))
    stored = {entry.url.rpartition("/")[2]: entry.size for entry in listing}
    if lost := [task for task, (uid, size) in enumerate(sizes.items()) if stored.get(uid) != size]:
        raise OutputLost(f"The output of {len(lost)} of {len(sizes)} finished tasks is gone", lost)


def _key_warnings(kinds: Mapping[str, set[str]]) -> list[str]:
    named = {name: " and ".join(sorted(found - {"None"})) for name, found in kinds.items()}
    if len(set(filter(None, named.values()))) < 2:
        return []
    listed = "; ".join(f"{name} gives {found}" for name, found in named.items() if found)
    return [f"The inputs' keys are of different kinds, which are never equal: {listed}."]
