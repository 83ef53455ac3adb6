"""Deciding which finished tasks a resumed job can keep.

A task is kept by the same rule as in the cache (`validity.py`), whether the job resumes with its
old code or with fixed code. If a function's fingerprint has changed, its whole stage runs again. If
only something that tasks have read has changed, those tasks do. `--keep-finished` keeps both kinds,
unless their shuffle would differ.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from podreduce.cache.digests import PACKAGE, Fingerprint, digest, what_changed
from podreduce.cache.environment import CodeFingerprints, Environment, key_of, read_fingerprints
from podreduce.cache.folder import uses_file_of
from podreduce.cache.slots import read_reused
from podreduce.cache.validity import ReuseValidator
from podreduce.common.concurrency import overlapped
from podreduce.errors import JobError, OutputLost
from podreduce.io.formats.records import Piece, Source
from podreduce.io.inputs.fetching import is_as_planned
from podreduce.io.inputs.listing import shown_path
from podreduce.spec.ranges import IndexSet
from podreduce.workdir.access import Workdir
from podreduce.workdir.plan import Action, Graph, Plan, StepPlan
from podreduce.workdir.receipts import finished_receipts, reopened
from podreduce.workdir.results import UsesFile, read_results
from podreduce.workdir.shards import read_shards
from podreduce.workdir.stages import Stage

_MOST_LISTED = 4


class Outcome(NamedTuple):
    """What a resumed job keeps, and why the rest runs again."""

    stages: list[Stage]  # none, if the job must be planned afresh
    why: str  # for people
    plan: Plan  # the earlier one, with what its tasks need to know of the change


class _Change(NamedTuple):
    """Why a stage is not valid as it is."""

    function: str
    why: str
    stale: Sequence[int] = ()  # the tasks to run again, if its others are still valid


class ResumeCheck:
    """Compares the earlier `plan` with the new code, which `environment` and `shapes` describe."""

    def __init__(
        self, workdir: Workdir, plan: Plan, environment: Environment, shapes: list[StepPlan]
    ) -> None:
        self._workdir, self._plan = workdir, plan
        self._validator = ReuseValidator(workdir, environment)
        self._graph, self._new_graph = Graph(plan.steps), Graph(shapes)
        self._old, self._new = read_fingerprints(workdir, plan), environment.fingerprints

    def outcome(self, stages: Sequence[Stage], keep_finished: bool) -> Outcome:
        """Raises `JobError` if the job cannot take the code."""
        plan = self._plan
        if self._old.shape != self._new.shape:
            raise JobError(
                "CodeError",
                "The new code has other steps, or other `reducers`, `total_order` or `suffix`. "
                "Start a new job.",
            )
        if file := self._changed_input():
            if keep_finished:
                raise JobError("CodeError", f"The input {file} changed. Leave out --keep-finished.")
            return Outcome([], f"Starts again: the input {file} changed.", plan)
        kept, why, notes, excused = list[Stage](), "", list[str](), set(plan.excused)
        for stage in sorted(stages, key=lambda stage: stage.number):
            if not (change := self._change_of_code(stage) or self._change_of_uses(stage)):
                kept.append(stage)
            elif keep_finished and finished(stage) and self._can_mix_versions(stage):
                self._require_same_shuffle(stage)
                kept.append(stage)
                excused |= {each.digest for each in self._uses(stage) if self._change_in(each)}
                notes.append(
                    f"Two versions of the code ran: {finished(stage):,} of the tasks of "
                    f"{change.function} had finished when {change.why}"
                )
            else:
                if is_partly := 0 < len(change.stale) < finished(stage):
                    kept.append(reopened(self._workdir, stage, change.stale))
                which = f"{len(change.stale):,} of the tasks of " if is_partly else ""
                why = why or f"Runs {which}{change.function} again, and all after it: {change.why}."
        plan = replace(
            plan,
            notes=[*plan.notes, *notes],
            excused=sorted(excused),
            schemas_since=self._workdir.assignment.epoch if why else plan.schemas_since,
        )
        actions = {action for stage in kept for action in self._actions(stage)}
        # The plan itself has sampled these.
        sampled = (a for a in self._input_maps() if self._graph.steps[a.step].total_order)
        is_whole_plan = any(self._code_change(each) for each in sampled if each not in actions)
        return Outcome([] if is_whole_plan else kept, why, plan)

    def _change_of_code(self, stage: Stage) -> _Change | None:
        graph, actions = self._graph, self._actions(stage)
        if stage.finished_rounds and not self._has_same_rounds(stage):
            loop = graph.steps[stage.finished_rounds.loop].label
            return _Change(f"the loop {loop}", "its end changed")
        for action in (*actions, *(Action(step, 0) for step in stage.samples)):
            if why := self._code_change(action):
                return _Change(name_of(graph, action if action in actions else actions[0]), why)
        return None

    def _change_of_uses(self, stage: Stage) -> _Change | None:
        if not (why := next(filter(None, map(self._change_in, self._uses(stage))), "")):
            return None
        # Of a loop's finished rounds, no single task can run again.
        uses = {} if stage.finished_rounds else self._uses_by_task(stage)
        stale = [task for task, file in uses.items() if self._change_in(file)]
        return _Change(name_of(self._graph, self._actions(stage)[0]), why, stale)

    def _change_in(self, file: UsesFile) -> str:
        return "" if file.digest in self._plan.excused else self._validator.verdict(file).change

    def _uses(self, stage: Stage) -> Iterable[UsesFile]:
        """What is lost is ignored, as its tasks run again anyway."""
        with suppress(OutputLost):
            if stage.seal:
                return read_results(self._workdir, stage).uses
        return self._uses_by_task(stage).values()

    def _uses_by_task(self, stage: Stage) -> dict[int, UsesFile]:
        workdir, redo = self._workdir, IndexSet.parse(stage.redo)
        uses: dict[int, UsesFile | None] = {}
        with suppress(OutputLost):
            urls = read_reused(workdir, stage).receipts if stage.reused else []
            uses = {task: uses_file_of(url) for task, url in enumerate(urls) if task not in redo}
        uses |= {receipt.task: receipt.uses for receipt in finished_receipts(workdir, stage)}
        return {task: file for task, file in uses.items() if file}

    def _actions(self, stage: Stage) -> list[Action]:
        if not stage.finished_rounds:
            return stage.actions
        return [
            a
            for a in self._graph.actions
            if a.step in self._graph.body_of(stage.finished_rounds.loop)
        ]

    def _code_change(self, action: Action) -> str:
        def fingerprint(fingerprints: CodeFingerprints, graph: Graph) -> Fingerprint:
            # For `mr.tables`, the tasks that make its input find the columns.
            as_tables = graph.gives_pairs(action) and graph.is_read_as_tables(action.step)
            wanted = {"what later steps need of it": str(as_tables)}
            return fingerprints.functions[key_of(action)] | wanted

        return _change(fingerprint(self._old, self._graph), fingerprint(self._new, self._new_graph))

    def _can_mix_versions(self, stage: Stage) -> bool:
        """What has changed may have been read by `partition_by`, on which all tasks must agree."""
        must_agree = any(key_of(action) in self._new.own_orders for action in stage.actions)
        return self._has_same_rounds(stage) and not (must_agree and self._change_of_uses(stage))

    def _has_same_rounds(self, stage: Stage) -> bool:
        """Whether the new code would have run the rounds that the stage represents, if any."""
        if not (done := stage.finished_rounds):
            return True
        graph = self._graph
        for number in (done.loop, *(n for n in graph.loops if n in graph.body_of(done.loop))):
            old, new = graph.loops[number], self._new_graph.loops[number]
            has_room = number == done.loop and not done.is_over and done.rounds < new.rounds
            if old.until_zero != new.until_zero or not (new.until_zero or has_room or old == new):
                return False
        return True

    def _require_same_shuffle(self, stage: Stage) -> None:
        for action in stage.actions:
            if change := what_changed(*(c.fixed[key_of(action)] for c in (self._old, self._new))):
                raise JobError(
                    "CodeError",
                    f"The finished tasks of {name_of(self._graph, action)} cannot be kept, since "
                    "the partitioning, the sort order, `write`, the combiner or the schema may "
                    f"differ: {change}. Leave out --keep-finished.",
                )

    def _input_maps(self) -> list[Action]:
        graph = self._graph
        return [a for a in graph.actions if a.kind == "map" and graph.edge(a).step is None]

    def _changed_input(self) -> str | None:
        """Files that have come since are not the job's."""
        store, files = self._workdir.store, dict[str, tuple[Source, Piece]]()
        for action in self._input_maps():
            sources = self._graph.edge(action).sources
            for shard in read_shards(self._workdir, self._plan.uid, action).shards:
                files |= {piece.url: (sources[shard.input], piece) for piece in shard.pieces}
        unchanged = overlapped(lambda file: is_as_planned(store, file[1]), files.values())
        for (source, piece), is_same in zip(files.values(), unchanged, strict=True):
            if not is_same:
                return piece.shown or shown_path(source, piece.url)
        return None


def _change(old: Fingerprint, new: Fingerprint) -> str:
    """Installing what a later step lacked must not cost the finished ones.

    If one of them had tried to import it, it has recorded that.
    """
    return what_changed(old, {n: new[n] for n in new if n in old or not n.startswith(PACKAGE)})


def journal_keys(workdir: Workdir, new: CodeFingerprints, earlier: Plan | None) -> dict[str, str]:
    """By action. A function that is the same to a resume keeps its key, and so its journals."""
    keys = {action: digest(sorted(each.items())) for action, each in new.calls.items()}
    with suppress(OutputLost):
        for action, old in read_fingerprints(workdir, earlier).calls.items() if earlier else ():
            if earlier and action in keys and not _change(old, new.calls[action]):
                keys[action] = earlier.journal_keys[action]
    return keys


def finished(stage: Stage) -> int:
    return stage.tasks if stage.seal else stage.tasks - len(IndexSet.parse(stage.redo))


def what_is_kept(graph: Graph, stages: Iterable[Stage]) -> str:
    kept = [
        f"{done.rounds:,} rounds of {graph.steps[done.loop].label}"
        if (done := stage.finished_rounds)
        else f"{finished(stage):,} of {name_of(graph, stage.heads[0])}"
        for stage in sorted(stages, key=lambda stage: stage.number)
        if stage.heads and finished(stage)
    ]
    if not kept:
        return "Keeps no task."
    listed = ", ".join(kept) if len(kept) <= _MOST_LISTED else f"all up to {kept[-1]}"
    return f"Keeps the finished tasks: {listed}."


def name_of(graph: Graph, action: Action) -> str:
    label = graph.label(action)
    return f"{label}'s {action.kind}" if label else action.kind
