"""What a job's last step has given so far, for `cat --partial`.

A finished task's pairs are in its parts, which wait for the commit. S3 lets nobody read such a
pending upload, so there, as for a task that has not finished, the pairs come from its journals.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import cast

import msgspec

from podreduce.cache.restoring import cached_receipt
from podreduce.cache.slots import read_reused
from podreduce.client.display.terminal import say
from podreduce.client.views import units
from podreduce.client.views.job import JobView
from podreduce.client.views.steps import outlines_of
from podreduce.common.concurrency import overlapped
from podreduce.common.plain_pickles import plain_values
from podreduce.common.urls import is_remote, require_plain_name
from podreduce.io.formats.arrow.tables import PairsAndTables
from podreduce.io.outputs.loading import pairs_of_parts
from podreduce.io.summary import Summary
from podreduce.job.step import Pair
from podreduce.spec.names import function_name
from podreduce.storage import Router, Store
from podreduce.workdir.access import Workdir
from podreduce.workdir.branches import manifest_of_task
from podreduce.workdir.journals import Entry, Segment, Span, list_segments
from podreduce.workdir.manifest import Manifest, MapEntry, from_entry, read_entry
from podreduce.workdir.plan import Action
from podreduce.workdir.receipts import Receipt, finished_receipts
from podreduce.worker.context import open_workdir
from podreduce.worker.journal.folder import own_journals

_ADVICE = "To see an earlier step, run the job with --until STEP."
_FORMATS_OF_PAIRS = ("text", "jsonl", "csv", "parquet", "pairs")


def partial_pairs(store: Store, job: JobView) -> Iterator[Pair]:
    """In the order of the tasks. It says on standard error what it cannot show."""
    functions = [
        step.writer
        if step.repeats
        else function_name("reduce" if step.shuffles else "map", step.label)
        for step in outlines_of(job)
        if "" in step.outputs
    ]
    stages = {stage.number for stage in job.stages if {*functions} & {*stage.functions}}
    begun = [a.record for a in job.own_attempts if a.record and a.stage in stages]
    if not begun:
        say(f"Its last step has not begun. {_ADVICE}")
        return
    timed = (record for record in reversed(begun) if functions[0] in record.metrics)
    with tempfile.TemporaryDirectory() as folder:
        assignment = next(timed, begun[-1]).assignment
        workdir = open_workdir(
            assignment, "cat", Path(folder), router=lambda **_: cast(Router, store)
        )
        pairs = _pairs_of_stage(workdir, manifest_of_task(workdir), functions[0])
        if first := list(islice(pairs, 1)):
            yield from chain(first, pairs)
        else:
            say(f"Its last step has nothing to show yet. {_ADVICE}")


def _pairs_of_stage(workdir: Workdir, manifest: Manifest, function: str) -> Iterator[Pair]:
    stage = manifest.stage
    receipts = {receipt.task: receipt for receipt in finished_receipts(workdir, stage)}
    positions: Sequence[int] = range(stage.tasks)
    if manifest.plan.cache:
        reused = read_reused(workdir, stage)
        positions = reused.positions
        for task in set(range(stage.reused)) - receipts.keys():
            receipts[task] = cached_receipt(workdir, manifest, reused, task)
    actions = [a for a in (*stage.heads, *stage.fused) if manifest.graph.function(a) == function]
    journals = {action: own_journals(workdir, manifest, action) for action in actions}
    hidden = 0
    for task in sorted(range(stage.tasks), key=positions.__getitem__):
        if (parts := _readable_parts(manifest, receipts.get(task))) is not None:
            yield from _pairs_of_parts(workdir, manifest, parts)
            continue
        found = []
        if any(journals.values()):
            head, spans = _input_of(workdir, manifest, positions[task])
            own = [action for action in actions if action == head or action in stage.fused]
            found = [journals[a].pop(span) for a in own for span in spans if span in journals[a]]
        hidden += task in receipts and not found
        for markers in found:
            yield from _pairs_of_journals(workdir.store, markers)
    if hidden:
        say(f"Only the commit can show the pairs of {units.counted(hidden, 'finished task')}.")


def _input_of(workdir: Workdir, manifest: Manifest, position: int) -> tuple[Action, list[Span]]:
    """The first function of a task, and the spans that its journals may have."""
    stage = manifest.stage
    if stage.kind == "map":
        entry = from_entry(read_entry(workdir, manifest, position), MapEntry)
        return Action(stage.step, entry.edge), [entry.span]
    own, total = stage.partitions_of(position), stage.reducers[stage.step]
    spans = [Span(own.start, own.stop, total), *(Span(each, each + 1, total) for each in own)]
    return Action(stage.step), list(dict.fromkeys(spans))


def _readable_parts(manifest: Manifest, receipt: Receipt | None) -> list[tuple[str, str]] | None:
    """Where each of a finished task's parts is now, and where it will be."""
    output = manifest.plan.outputs[""]
    written = [files for files in receipt.files if not files.output] if receipt else []
    if not written or output.format not in _FORMATS_OF_PAIRS:
        return None
    uploads = [(each.upload_id, each.url) for files in written for each in files.uploads]
    cached = [(each.source, each.target) for files in written for each in files.cached]
    return None if uploads and is_remote(output.path) else uploads or cached


def _pairs_of_parts(
    workdir: Workdir, manifest: Manifest, parts: list[tuple[str, str]]
) -> Iterator[Pair]:
    """Each is copied under its final name, which tells its compression and its partition."""
    output, folder = manifest.plan.outputs[""], str(workdir.local.spills)
    for source, target in parts:
        name = target.removeprefix(f"{output.path}/")
        summary = Summary(job="", uid="", parts=[name], counters={}, format=output.format)
        for each in name.split("/"):
            require_plain_name(each)
        copy = Path(folder, name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("wb") as file:
            file.writelines(workdir.store.stream(source))
        yield from pairs_of_parts(Router(), folder, summary)
        copy.unlink()


def _pairs_of_journals(store: Store, markers: list[str]) -> Iterator[Pair]:
    """Of one task's attempts. A call that several of them have made is shown once."""
    shown = Counter[bytes]()
    for marker in markers:
        made, urls = Counter[bytes](), sorted(list_segments(store, marker).items())
        segments = overlapped(lambda each: Segment.decoded(store.get(each[1])), urls)
        for raw in (raw for segment in segments if segment for raw in segment.entries):
            entry = msgspec.msgpack.decode(raw, type=Entry)
            made[entry.key] += 1
            if made[entry.key] > shown[entry.key]:
                for item in PairsAndTables(plain_values(entry.pairs)):
                    is_a_pair = isinstance(item, tuple | list) and len(item) == 2
                    yield item if is_a_pair else (item, None)
        shown |= made
