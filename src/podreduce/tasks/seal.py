"""The seal task: choose one attempt of each task, so that all the next tasks read the same."""

import posixpath
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from podreduce.calling.chunks import common_row_type
from podreduce.errors import OutputLost
from podreduce.planning.boundaries import step_boundaries
from podreduce.planning.merging import Shuffle, choose_merge
from podreduce.spec.protocol import Report
from podreduce.urls import is_remote
from podreduce.workdir import receipts
from podreduce.workdir.files import ChosenFiles
from podreduce.workdir.layout import is_absolute
from podreduce.workdir.manifest import (
    EarlierPart,
    MergeShape,
    as_entry,
    read_manifest,
    write_manifest,
)
from podreduce.workdir.partitions import MapOutput, MergeGroup, PartitionTable
from podreduce.workdir.tally import Tally
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    return _Seal(context).run()


class _Seal:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._manifest = read_manifest(context.workdir)
        self._reducers = self._manifest.plan.steps[context.assignment.step].reducers
        self._tally = Tally()
        self._outputs: list[MapOutput] = []  # in the order of the input
        self._samples: list[str] = []
        self._row_types: dict[bytes | None, None] = {}  # the distinct ones, in order

    def run(self) -> Report:
        self._gather()
        self._check_outputs()
        manifest, merge = self._manifest, None
        if manifest.map_outputs or not self._reducers:
            self._seal_for_next_step()
        elif manifest.merge:
            self._seal_for_reducers(manifest.merge)
        elif merge := choose_merge(self._shuffle(), self._context.assignment.parallelism):
            self._seal_for_merges(merge)
        else:
            self._seal_for_reducers(None)
        return Report(
            counters=self._tally.all_counters(),
            warning=self._tally.latest_warning,
            largest_input=self._largest_input(merge),
            merges=merge.groups * merge.bands if merge else 0,
        )

    def _largest_input(self, merge: MergeShape | None) -> int:
        """Where the sizes are not at hand, the tasks are taken to be even."""
        outputs, total = self._outputs, sum(each.size for each in self._outputs)
        if self._manifest.map_outputs or not self._reducers:
            return max(each.size for each in outputs)
        if merge or not all(each.sizes for each in outputs):
            return total // (merge.groups * merge.bands if merge else self._reducers)
        bands = self._manifest.merge.bands if self._manifest.merge else 1
        by_band = (
            zip(*(each.sizes for each in outputs[band::bands]), strict=True)
            for band in range(bands)
        )
        return max(sum(partition) for band in by_band for partition in band)

    def _gather(self) -> None:
        context, manifest = self._context, self._manifest
        files, kinds = ChosenFiles(context.workdir, manifest.plan), defaultdict[str, set[str]](set)
        for receipt in receipts.gather(context.workdir, manifest, self._tally):
            files.add(receipt.files)
            self._outputs.append(
                MapOutput(receipt.task, receipt.output, receipt.size, receipt.sizes)
            )
            self._samples.append(receipt.sample or context.scratch.sample(receipt.uid))
            self._row_types[receipt.row_type] = None
            if receipt.input_name:
                kinds[receipt.input_name].update(receipt.key_kinds)
        files.hand_on()
        self._tally.warnings += _key_warnings(kinds)

    def _check_outputs(self) -> None:
        """One listing finds every lost output. Readers would find only one loss for each rerun."""
        context, outputs = self._context, self._outputs
        own = context.scratch.outputs(context.workdir.manifest_uid)
        folders = {
            posixpath.dirname(each.name) if is_absolute(each.name) else own for each in outputs
        }
        stored = {
            entry.url: entry.size for folder in folders for entry in context.store.list(folder)
        }
        if lost := sorted(
            each.task for each in outputs if stored.get(self._url(each)) != each.size
        ):
            raise OutputLost(
                f"The output of {len(lost)} of {len(outputs)} finished tasks is gone", lost
            )

    def _shuffle(self) -> Shuffle:
        outputs, reducers = self._outputs, self._reducers
        size, has_sizes = sum(each.size for each in outputs), all(each.sizes for each in outputs)
        pieces = len(outputs) * reducers
        if has_sizes:
            pieces -= sum(each.sizes.count(0) for each in outputs)
        return Shuffle(
            len(outputs), reducers, size, pieces, has_sizes, is_remote(self._url(outputs[0]))
        )

    def _seal_for_merges(self, merge: MergeShape) -> None:
        groups = (
            as_entry(MergeGroup(group)) for group in _even_groups(self._outputs, merge.groups)
        )
        self._write(groups, tasks=merge.groups * merge.bands, merge=merge)

    def _seal_for_reducers(self, merge: MergeShape | None) -> None:
        outputs = self._outputs
        tasks = [each.task for each in outputs]
        fields: dict[str, Any] = {
            "map_outputs": [each.name for each in outputs],
            "makers": [] if tasks == sorted(tasks) else tasks,
        }
        if all(each.sizes for each in outputs):
            bands = merge.bands if merge else 1
            entries = (
                entry for band in range(bands) for entry in self._ranges(outputs[band::bands])
            )
            self._write(entries, merge=merge, **fields)
        else:
            sizes = [each.size for each in outputs]
            self._write(iter(()), tasks=self._reducers, output_sizes=sizes, **fields)

    def _ranges(self, outputs: Sequence[MapOutput]) -> Iterator[bytes]:
        with tempfile.TemporaryFile(dir=self._context.spill_folder) as file:
            table = PartitionTable(file, len(outputs[0].sizes))
            for output in outputs:
                table.add_map(output.sizes)
            yield from table.entries()

    def _seal_for_next_step(self) -> None:
        context = self._context
        entries = (
            as_entry(EarlierPart(self._url(each), each.size, each.task)) for each in self._outputs
        )
        shape = self._manifest.plan.steps[context.assignment.step + 1]
        boundaries = step_boundaries(context, shape, self._samples) if shape.total_order else None
        self._write(entries, boundaries=boundaries, row_type=common_row_type(self._row_types))

    def _write(self, entries: Iterator[bytes], **fields: Any) -> None:
        workdir, ticking = self._context.workdir, self._context.progress.ticking
        write_manifest(
            workdir,
            self._manifest.plan,
            self._tally,
            ticking(entries),
            sealed=workdir.manifest_uid,
            **fields,
        )

    def _url(self, output: MapOutput) -> str:
        return self._context.scratch.output(self._context.workdir.manifest_uid, output.name)


def _even_groups(outputs: list[MapOutput], count: int) -> Iterator[list[MapOutput]]:
    """Runs of consecutive outputs, none empty, of about the same size."""
    left, start = sum(each.size for each in outputs), 0
    for later in reversed(range(count)):
        end, size = start + 1, outputs[start].size
        while end < len(outputs) - later and (not later or size * (later + 1) < left):
            end, size = end + 1, size + outputs[end].size
        yield outputs[start:end]
        left, start = left - size, end


def _key_warnings(kinds: Mapping[str, set[str]]) -> list[str]:
    named = {name: " and ".join(sorted(found - {"None"})) for name, found in kinds.items()}
    if len(set(filter(None, named.values()))) < 2:
        return []
    listed = "; ".join(f"{name} gives {found}" for name, found in named.items() if found)
    return [f"The inputs' keys are of different kinds, which are never equal: {listed}."]
