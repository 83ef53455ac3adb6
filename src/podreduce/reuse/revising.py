"""Deciding which finished tasks still count when a job gets mended code."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podreduce.errors import JobError, NotFound
from podreduce.planning.upkeep import surviving
from podreduce.reuse.digests import Fingerprint, what_changed
from podreduce.reuse.fingerprints import Fingerprints
from podreduce.spec.ranges import IndexSet
from podreduce.store.documents import load
from podreduce.workdir.ledger import Stage
from podreduce.workdir.plan import Action, Graph, Plan, StepPlan
from podreduce.worker.context import Context

_MOST_LISTED = 4


class Verdict(NamedTuple):
    stages: list[Stage]  # that still count
    account: str  # for people
    plan: Plan  # the earlier one, with what its tasks need to know of the change


def judge(
    context: Context,
    plan: Plan,
    stages: Sequence[Stage],
    new: Fingerprints,
    shapes: list[StepPlan],
    keep_finished: bool,
) -> Verdict:
    """`shapes` are those of the new code. Raises `JobError` if the job cannot take it."""
    try:
        old = load(context.store, context.scratch.fingerprints(plan.code.archive), Fingerprints)
    except NotFound:
        raise _refusal("What is known of the job's earlier code is gone") from None
    if [step.shape for step in old.steps] != [step.shape for step in new.steps]:
        raise _refusal("The new code has other steps, or other `reducers` or `total_order`")
    graph, new_graph = Graph(plan.steps), Graph(shapes)
    void, notes, account = list[int](), list[str](), " Runs only what is left."
    for stage in sorted(stages, key=lambda stage: stage.number):
        if not _has_rounds_of_the_new_loop(stage, graph, new_graph):
            account = account if void else " Runs a loop again, and all after it: its end changed."
            void.append(stage.number)
        for action in _actions_of(graph, stage):
            was, now = _print_of(graph, old, action), _print_of(new_graph, new, action)
            if was == now:
                continue
            name, change = _name(graph, action), what_changed(was, now)
            if keep_finished and (finished := _finished(stage)):
                _require_same_ordering(old, new, action, name)
                notes.append(
                    f"Two versions of the code ran: {finished:,} of the tasks of {name} had "
                    f"finished when {change}"
                )
            else:
                account = account if void else f" Runs {name} again, and all after it: {change}."
                void.append(stage.number)
    kept = surviving(graph, stages, void)
    first, sampled = Action(0, 0), graph.sampled_after(0)
    fills_cache = _print_of(graph, old, first) == _print_of(new_graph, new, first) and all(
        old.steps[step].map == new.steps[step].map for step in sampled
    )
    plan = replace(
        plan,
        fills_cache=plan.fills_cache and fills_cache,
        notes=[*plan.notes, *notes],
        schemas_since=context.assignment.epoch if void else plan.schemas_since,
    )
    return Verdict(kept, _keeps(graph, kept) + account, plan)


def _actions_of(graph: Graph, stage: Stage) -> list[Action]:
    if stage.past:
        return [each for each in graph.actions if each.step in graph.body_of(stage.past.loop)]
    return stage.actions


def _has_rounds_of_the_new_loop(stage: Stage, graph: Graph, new_graph: Graph) -> bool:
    """Whether the new code would have run the rounds that the stage stands for, if any."""
    if not (past := stage.past):
        return True
    for number in (past.loop, *(n for n in graph.loops if n in graph.body_of(past.loop))):
        old, new = graph.loops[number], new_graph.loops[number]
        has_room = number == past.loop and not past.is_over and past.rounds < new.rounds
        if old.until_zero != new.until_zero or not (new.until_zero or has_room or old == new):
            return False
    return True


def _print_of(graph: Graph, prints: Fingerprints, action: Action) -> Fingerprint:
    step = prints.steps[action.step]
    own = step.reduce if action.kind == "reduce" else step.map
    # For `mr.tables`, the tasks that make its input find the columns.
    takes_tables = graph.gives_pairs(action) and graph.is_read_as_tables(action.step)
    return own | ({"the next step's kind of map": "tables"} if takes_tables else {})


def _require_same_ordering(old: Fingerprints, new: Fingerprints, action: Action, name: str) -> None:
    before, after = old.steps[action.step].ordering, new.steps[action.step].ordering
    if action.kind == "map" and before != after:
        raise JobError(
            "CodeError",
            f"The finished tasks of {name} cannot be kept, since the partitioning or the sort "
            f"order may differ: {what_changed(before, after)}. Leave out --keep-finished.",
        )


def _finished(stage: Stage) -> int:
    return stage.tasks if stage.seal else stage.tasks - len(IndexSet.parse(stage.redo))


def _keeps(graph: Graph, stages: Sequence[Stage]) -> str:
    kept = [
        f"{stage.past.rounds:,} rounds of {graph.steps[stage.past.loop].label}"
        if stage.past
        else f"{_finished(stage):,} of {_name(graph, stage.heads[0])}"
        for stage in sorted(stages, key=lambda stage: stage.number)
        if stage.heads and _finished(stage)
    ]
    if not kept:
        return "Keeps no task."
    listed = ", ".join(kept) if len(kept) <= _MOST_LISTED else f"all up to {kept[-1]}"
    return f"Keeps the finished tasks: {listed}."


def _name(graph: Graph, action: Action) -> str:
    label = graph.label(action)
    return f"{label}'s {action.kind}" if label else action.kind


def _refusal(cause: str) -> JobError:
    return JobError("CodeError", f"{cause}. Start a new job.")
