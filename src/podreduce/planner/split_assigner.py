"""Dividing the input of the next stage among its tasks.

A map task gets a shard of the job's inputs, or ranges of the pairs that an earlier stage has
stored. A merge task gets a group of map outputs, and a reduce task the place of its partitions in
each. What all tasks share goes into the manifest, and the rest into one entry for each task.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise

from msgspec.structs import replace

from podreduce.common.urls import is_remote
from podreduce.errors import LimitExceeded
from podreduce.io.formats.arrow.row_type import common_row_type
from podreduce.io.inputs.sizing import divide_up
from podreduce.io.inputs.splitting import weight
from podreduce.job.side_inputs import check_side_size
from podreduce.job.union_find import suits_one_task
from podreduce.planner.merging import Shuffle, choose_merge
from podreduce.planner.settings import Settings
from podreduce.planner.splits import PairFile, cut, in_files, in_runs
from podreduce.planner.stage_planner import StagePlanner
from podreduce.planner.total_order import step_boundaries
from podreduce.spec.limits import MAX_FILES, MAX_TASKS
from podreduce.workdir.access import Workdir
from podreduce.workdir.files import check_file_count
from podreduce.workdir.journals import Span
from podreduce.workdir.manifest import (
    AnyInput,
    FileGroup,
    MapEntry,
    MapInput,
    MergeInput,
    PairRange,
    ReduceInput,
    ShuffleFile,
    as_entry,
    write_entries,
)
from podreduce.workdir.partitions import PartitionTable
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.results import ResultFolder, StageResults, Stored, read_results
from podreduce.workdir.shards import read_shards
from podreduce.workdir.stages import Dataset, MergeShape, Stage, merged_of, shuffle_of


class SplitAssigner:
    """Builds the next stage, its input and the entries of its tasks.

    `known` are results that need not be read from the store, by the UID of their seal.
    """

    def __init__(
        self,
        workdir: Workdir,
        plan: Plan,
        planner: StagePlanner,
        settings: Settings,
        known: dict[str, StageResults],
    ) -> None:
        self._workdir = workdir
        self._plan = plan
        self._graph = Graph(plan.steps)
        self._planner = planner
        self._state = planner.state
        self._settings = settings
        self._known = known
        self.warnings: list[str] = []
        self.entries: Sequence[MapEntry | FileGroup] = []
        self.checksums: dict[str, str] = {}  # of the files that the stage reads, by URL
        self._partitions: Iterable[bytes] = ()  # the entries of reducers that read no footers

    def next_stage(self, heads: list[Action]) -> tuple[Stage, AnyInput]:
        is_map = heads[0].kind == "map"
        stage, stage_input = self._for_maps(heads) if is_map else self._for_shuffle(heads[0].step)
        shapes = {action.step: self._graph.steps[action.step] for action in stage.actions}
        sides, rights = {}, {}
        for number, shape in shapes.items():
            for name, step in shape.side.items():
                size = self._state.size_of(self._state.pairs(step))
                check_side_size(name, size.pairs, size.plain)
                sides[step] = self._all_pairs(step)
            if shape.join and self._state.is_broadcast(shape.join):
                rights[number] = self._all_pairs(shape.join.right)
        return stage, replace(stage_input, sides=sides, rights=rights)

    def finished(self, stage: Stage, stage_input: AnyInput, to_run: Sequence[int]) -> AnyInput:
        """Writes the entries. `to_run` are the positions of the tasks that the cache lacks."""
        entries = chain(map(as_entry, self.entries), self._partitions)
        index_at = write_entries(self._workdir, stage.uid, self._workdir.progress.ticking(entries))
        stage_input = replace(stage_input, index_at=index_at)
        if not isinstance(stage_input, MapInput) or len(stage.heads) > 1:
            return stage_input
        inputs = self._graph.edge(stage.heads[0]).inputs
        shards = (getattr(self.entries[position], "shard", None) for position in to_run)
        counts = Counter(inputs[shard.input] for shard in filter(None, shards))
        return replace(
            stage_input, input_shards=[counts[at] for at in range(max(inputs, default=-1) + 1)]
        )

    def _all_pairs(self, step: int) -> list[PairRange]:
        return [each for file in self._pair_files(step) for each in file.whole()]

    def _stored(self, dataset: Dataset) -> list[Stored]:
        stage = self._state.makers[dataset]
        if stage.seal not in self._known:
            self._known[stage.seal] = read_results(self._workdir, stage)
        stored, folder = self._known[stage.seal].files.get(dataset, []), self._folder(dataset)
        if self._plan.cache:
            self.checksums |= {folder.url_of(each.name): each.checksum for each in stored}
        return stored

    def _folder(self, dataset: Dataset) -> ResultFolder:
        stage = self._state.makers[dataset]
        head = stage.runs_beside or (stage.heads[0] if stage.heads else Action(stage.step))
        url = self._workdir.scratch.result(stage.uid, stage.folder_of(dataset))
        return ResultFolder(
            url, stage.number, stage.kind, self._graph.label(head), stage.first_task
        )

    def _pair_files(self, step: int) -> list[PairFile]:
        folder = self._folder(dataset := self._state.pairs(step))
        return [
            PairFile(folder.url_of(each.name), folder.maker(each.task), each.segments)
            for each in self._stored(dataset)
        ]

    def _for_maps(self, heads: list[Action]) -> tuple[Stage, MapInput]:
        graph, planner = self._graph, self._planner
        sizes = {action: self._size_read_by(action) for action in heads}
        split_size = self._settings.for_step(graph, heads[0]).split_for(sum(sizes.values()))
        entries: list[MapEntry] = []
        stage_input = MapInput()
        for action in heads:
            if graph.edge(action).step is None:
                added, stage_input = self._for_inputs(action, stage_input)
            else:
                added, stage_input = self._for_pairs(action, stage_input, sizes[action], split_size)
            entries += added
        _check_task_count(len(entries), split_size)
        entries = entries or [MapEntry(heads[0].edge)]  # the step's outputs get a part all the same
        stage = planner.map_stage(self._workdir.uid, heads, len(entries), sum(sizes.values()))
        self.entries = entries
        return stage, stage_input

    def _size_read_by(self, action: Action) -> int:
        edge, state = self._graph.edge(action), self._state
        return edge.size if edge.step is None else state.size_of(state.pairs(edge.step)).plain

    def _for_inputs(self, action: Action, stage_input: MapInput) -> tuple[list[MapEntry], MapInput]:
        edge = self._graph.edge(action)
        stored = read_shards(self._workdir, self._plan.uid, action)
        largest = max(
            sum(weight(edge.sources[shard.input], piece) for piece in shard.pieces)
            for shard in stored.shards
        )
        spans = _spans([max(1, shard.size) for shard in stored.shards])
        entries = [
            MapEntry(action.edge, s, span=n) for s, n in zip(stored.shards, spans, strict=True)
        ]
        return entries, replace(
            stage_input,
            largest_input=max(stage_input.largest_input, largest),
            boundaries=stored.boundaries,
        )

    def _for_pairs(
        self, action: Action, stage_input: MapInput, size: int, split_size: int
    ) -> tuple[list[MapEntry], MapInput]:
        edge = self._graph.edge(action)
        assert edge.step is not None
        files, dataset = self._pair_files(edge.step), self._state.pairs(edge.step)
        join, reader = self._graph.steps[action.step].join, action
        if action.step in self._graph.joins_by_helper and edge.kind == "needs_position":
            # The join's last map must reuse this split of the left side, so it has to suit that.
            reader = self._graph.final_map_of(self._graph.joins_by_helper[action.step])
            split_size = self._settings.for_step(self._graph, reader).split_for(size)
        if join and not self._state.is_broadcast(join):
            # A reply may refer to an earlier one of its task, so the left side is cut as before.
            left_tasks = self._stored(shuffle_of(self._graph.key_map_of(join)))
            tasks = list(in_runs(files, [each.size.pairs for each in left_tasks]))
        elif edge.kind == "rows":
            (name,) = self._graph.steps[action.step].outputs
            rows = self._plan.outputs[name].rows_per_file or 1
            count = divide_up(sum(file.pairs for file in files), rows)
            check_file_count(count, MAX_FILES)
            tasks = in_files(files, rows, split_size)
            stage_input = replace(stage_input, row_files=count)
        elif edge.kind == "graph" and self._is_for_one_task(action, files, size):
            tasks = cut(files, max(1, size))
        elif self._planner.fusion.keeps_parts(reader):
            tasks = [file.whole() for file in files]
        else:
            _check_task_count(min(size // split_size, sum(f.pairs for f in files)), split_size)
            # With a cache, a file that changes must not move the others into other tasks.
            groups = [[file] for file in files if file.segments] if self._plan.cache else [files]
            tasks = [task for group in groups for task in cut(group, split_size)]
        largest = max(stage_input.largest_input, size // max(1, len(tasks)))
        stage_input = replace(stage_input, largest_input=largest)
        stored, maker = self._stored(dataset), self._state.makers[dataset]
        if edge.kind == "tables" and (kind := common_row_type(each.row_type for each in stored)):
            stage_input = replace(
                stage_input, row_types=stage_input.row_types | {action.edge: kind}
            )
        if action.step in maker.samples:
            folder = self._folder(dataset)
            samples = [(each.task, folder.url_of(each.samples[action.step])) for each in stored]
            reducers = maker.reducers[action.step]
            boundaries = step_boundaries(self._workdir, reducers, maker.number, samples)
            stage_input = replace(stage_input, boundaries=boundaries)
        return self._entries(action, tasks), stage_input

    def _is_for_one_task(self, action: Action, files: list[PairFile], size: int) -> bool:
        """One task needs only one round of `mr.components`. A `splitSize` that is given holds."""
        is_given = self._settings.for_step(self._graph, action).split_size
        return not is_given and suits_one_task(sum(file.pairs for file in files), size)

    def _entries(self, action: Action, tasks: list[list[PairRange]]) -> list[MapEntry]:
        counts = [sum(each.count for each in ranges) for ranges in tasks]
        entries = [
            MapEntry(action.edge, ranges=ranges, before=span.start, total=span.total, span=span)
            for ranges, span in zip(tasks, _spans(counts), strict=True)
        ]
        if (join := self._graph.steps[action.step].join) and not self._state.is_broadcast(join):
            replies = in_runs(self._pair_files(join.replies), counts)
            return [replace(e, replies=each) for e, each in zip(entries, replies, strict=True)]
        return entries

    def _for_shuffle(self, step: int) -> tuple[Stage, AnyInput]:
        results = self._state.shuffled(step)
        folders = list(map(self._folder, results))
        files = [
            ShuffleFile(folder, each.name, each.task, each.size.stored, each.sizes)
            for folder, dataset in enumerate(results)
            for each in self._stored(dataset)
        ]
        if step not in self._graph.joins_by_helper:
            self.warnings += _key_warnings(s for dataset in results for s in self._stored(dataset))
        if results != [merged_of(step)] and (shape := self._merge_shape(step, files, folders)):
            stage = self._planner.merge_stage(self._workdir.uid, step, shape)
            self.entries = [FileGroup(each) for each in _even_groups(files, shape.groups)]
            largest = sum(file.size for file in files) // stage.tasks
            return stage, MergeInput(folders=folders, largest_input=largest)
        return self._for_reducers(step, files, folders)

    def _merge_shape(
        self, step: int, files: list[ShuffleFile], folders: list[ResultFolder]
    ) -> MergeShape | None:
        reducers, has_sizes = self._planner.reducers(step), all(file.sizes for file in files)
        empty = sum(file.sizes.count(0) for file in files) if has_sizes else 0
        is_far = is_remote(folders[files[0].folder].url_of(files[0].name))
        size, pieces = sum(file.size for file in files), len(files) * reducers - empty
        shuffle = Shuffle(len(files), reducers, size, pieces, has_sizes, is_far)
        return choose_merge(shuffle, self._workdir.assignment.parallelism)

    def _for_reducers(
        self, step: int, files: list[ShuffleFile], folders: list[ResultFolder]
    ) -> tuple[Stage, ReduceInput]:
        stage = self._planner.reduce_stage(self._workdir.uid, step)
        shuffle = ReduceInput(
            folders=folders,
            largest_input=sum(file.size for file in files) // stage.tasks,
            map_tasks=self._state.makers[shuffle_of(Action(step, 0))].tasks,
        )
        count = stage.merge.bands if stage.merge else 1
        bands = [files[band::count] for band in range(count)]
        if not all(file.sizes for file in files):
            self.entries = list(map(FileGroup, bands))
            return stage, shuffle
        sizes = [sum(each) for band in bands for each in zip(*(f.sizes for f in band), strict=True)]
        largest = max(sum(sizes[at] for at in stage.partitions_of(n)) for n in range(stage.tasks))
        self._partitions = (entry for band in bands for entry in self._ranges(band))
        files = [replace(file, sizes=[]) for file in files]
        return stage, replace(shuffle, files=files, largest_input=largest)

    def _ranges(self, files: Sequence[ShuffleFile]) -> Iterator[bytes]:
        with tempfile.TemporaryFile(dir=self._workdir.local.spills) as spill:
            table = PartitionTable(spill, len(files[0].sizes))
            for file in files:
                table.add_map(file.sizes)
            yield from table.entries()


def _spans(sizes: Sequence[int]) -> list[Span]:
    edges = list(accumulate(sizes, initial=0))
    return [Span(start, end, edges[-1]) for start, end in pairwise(edges)]


def _check_task_count(tasks: int, split_size: int) -> None:
    if tasks > MAX_TASKS:
        raise LimitExceeded(
            f"a `splitSize` of {split_size:,} bytes gives more than the limit of {MAX_TASKS:,} "
            "map tasks; raise `splitSize`"
        )


def _even_groups(files: list[ShuffleFile], count: int) -> Iterator[list[ShuffleFile]]:
    """Runs of consecutive files, none empty, of about the same size."""
    left, start = sum(each.size for each in files), 0
    for later in reversed(range(count)):
        end, size = start + 1, files[start].size
        while end < len(files) - later and (not later or size * (later + 1) < left):
            end, size = end + 1, size + files[end].size
        yield files[start:end]
        left, start = left - size, end


def _key_warnings(shuffled: Iterable[Stored]) -> list[str]:
    kinds = defaultdict[str, set[str]](set)
    for stored in shuffled:
        if stored.origin:
            kinds[stored.origin].update(stored.key_kinds)
    named = {name: " and ".join(sorted(found - {"None"})) for name, found in kinds.items()}
    if len(set(filter(None, named.values()))) < 2:
        return []
    listed = "; ".join(f"{name} gives {found}" for name, found in named.items() if found)
    return [f"The inputs' keys are of different kinds, which are never equal: {listed}."]
