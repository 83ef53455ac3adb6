"""Running the rounds of a loop, for `job.repeat`.

The body of a loop is planned like any other steps. When its last step has made its pairs, the seal
folds the round's stages into one entry, which represents all rounds so far, and checks whether the
loop is over. If it is not, the body's steps are waiting again. So the manifest does not grow with
the number of rounds.
"""

from collections.abc import Sequence
from typing import NamedTuple

from podreduce.errors import LimitExceeded
from podreduce.planner.graph_state import GraphState, tasks_in
from podreduce.spec.limits import MAX_ROUNDS, REMEMBERED_ROUNDS
from podreduce.spec.names import step_name
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import Counters
from podreduce.workdir.files import ChosenFiles
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.results import StageResults, UsesFile, read_results
from podreduce.workdir.stages import FinishedRounds, Stage, StageUids, pairs_of


def loop_at_round_end(state: GraphState) -> int | None:
    """The loop whose current round has just made its pairs, if there is one."""
    for number, loop in state.graph.loops.items():
        is_made = pairs_of(loop.end) in state.makers
        if is_made and (loop.end not in state.finished_rounds or state.is_finished_loop(loop.end)):
            return number
    return None


class RoundEnd(NamedTuple):
    """A job's stages, divided at the end of one round of a loop."""

    outside: list[Stage]
    folded: list[Stage]  # the round's, and the one that stood for the rounds before it
    summary: Stage
    forgotten: list[StageUids]


def end_round(state: GraphState, loop: int, is_over: bool, allowed_from: int = 0) -> RoundEnd:
    body, ended = state.graph.body_of(loop), pairs_of(state.graph.loops[loop].end)
    folded = state.stages_in(loop)
    maker, before = state.makers[ended], state.finished_rounds.get(loop)
    own_uids = [StageUids(stage.uid, stage.seal) for stage in folded if not stage.finished_rounds]
    inner = (done for stage in folded if (done := stage.finished_rounds) and done is not before)
    own_uids += [uids for done in inner for each in done.recent for uids in each]
    recent = [*(before.recent if before else ()), own_uids]
    made = {dataset for stage in folded for dataset in stage.makes}
    # It represents all numbers up to its own, and a branch may have had a later one than the maker.
    delay = maker.delay + max(stage.number for stage in folded) - maker.number
    summary = Stage(
        uid=maker.uid,
        kind=maker.kind,
        step=maker.step,
        tasks=maker.tasks,
        earlier_rounds=maker.earlier_rounds,
        delay=delay,
        heads=maker.heads,
        reads=sorted({dataset for stage in folded for dataset in stage.reads} - made),
        makes=[pairs_of(loop)],
        seal=maker.seal,
        sizes={pairs_of(loop): state.size_of(ended)},
        has_files=any(stage.has_files for stage in folded),
        finished_rounds=FinishedRounds(
            loop=loop,
            rounds=before.rounds + 1 if before else 1,
            is_over=is_over,
            allowed_from=allowed_from,
            rounds_before=state.rounds_before(loop),
            rounds_after=state.rounds_before(body.stop) + 1,
            dataset=maker.folder_of(ended),
            tasks=tasks_in(folded),
            recent=recent[-REMEMBERED_ROUNDS:],
        ),
    )
    outside = [stage for stage in state.stages if stage not in folded]
    return RoundEnd(
        outside, folded, summary, [t for each in recent[:-REMEMBERED_ROUNDS] for t in each]
    )


class Rounds:
    """Ends each round that a sealed stage has completed, and holds the job's stages afterwards."""

    def __init__(
        self, workdir: Workdir, manifest: Manifest, sealed: Stage, results: StageResults
    ) -> None:
        self._workdir = workdir
        self._manifest = manifest
        self._uid = sealed.seal
        self.stages: Sequence[Stage] = [*manifest.others, sealed]
        self.results = results
        self.counters = Counters()  # what ending the rounds has added
        self.garbage: list[str] = []
        self.forgotten: list[StageUids] = []
        while (
            loop := loop_at_round_end(at := GraphState(manifest.graph, self.stages))
        ) is not None:
            self._end_round(at, loop)

    def _end_round(self, state: GraphState, number: int) -> None:
        loop = state.graph.loops[number]
        name, before = step_name(state.graph.steps[number].label), state.finished_rounds.get(number)
        if state.rounds_before(loop.last + 1) >= MAX_ROUNDS:
            raise LimitExceeded(f"The loops of a job have at most {MAX_ROUNDS:,} rounds together.")
        own, total, uses = Counters(), Counters(), set[UsesFile]()
        for stage in state.stages_in(number):
            is_own = stage.seal == self._uid
            results = self.results if is_own else read_results(self._workdir, stage)
            (total if before and stage.finished_rounds is before else own).add(results.counters)
            uses.update(results.uses)
        finished, allowed_from = (before.rounds + 1, before.allowed_from) if before else (1, 0)
        is_over = loop.is_over(finished, own.user)
        if not is_over and finished >= allowed_from + loop.rounds:
            if not self._manifest.is_resumed:
                raise loop.not_converged(name, finished, own.user)
            allowed_from = finished
        warnings = loop.warnings(name, finished, own.user)
        added = Counters(built_in={f"{name}.rounds": 1}, warnings=warnings)
        for each in (own, added):
            total.add(each)
        self.counters.add(added)
        stored = self.results.files.get(pairs_of(loop.end), [])
        self.results = StageResults(
            counters=total, files={pairs_of(number): stored}, uses=sorted(uses)
        )
        self._fold(end_round(state, number, is_over, allowed_from), pairs_of(loop.end))

    def _fold(self, ended: RoundEnd, carried: str) -> None:
        workdir = self._workdir
        if ended.summary.has_files:
            files = ChosenFiles(workdir, self._manifest.plan)
            files.add_sealed(ended.folded)
            files.save(self._uid, files.all())
        self.stages = [*ended.outside, ended.summary]
        self.forgotten += ended.forgotten
        self.garbage += [
            workdir.scratch.result(stage.uid, stage.folder_of(dataset))
            for stage in ended.folded
            for dataset in stage.makes
            if dataset != carried and dataset not in stage.dropped
        ]
