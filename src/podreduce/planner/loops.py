"""Ending a round of a loop. One entry of the ledger then stands for all its rounds so far."""

from collections.abc import Sequence
from typing import NamedTuple

from podreduce.errors import LimitExceeded
from podreduce.planner.graph_state import Standing, tasks_in
from podreduce.spec.limits import MAX_ROUNDS
from podreduce.spec.names import step_name
from podreduce.workdir.counters import Tally
from podreduce.workdir.files import ChosenFiles
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.results import StageResults, read_results
from podreduce.workdir.stages import Past, Stage, Trace, pairs_of
from podreduce.worker.context import Context

REMEMBERED_ROUNDS = 10


def loop_at_its_turn(standing: Standing) -> int | None:
    """A loop whose current round has just made its pairs."""
    for number, loop in standing.graph.loops.items():
        is_made = pairs_of(loop.end) in standing.makers
        if is_made and (loop.end not in standing.pasts or standing.is_behind(loop.end)):
            return number
    return None


class Turn(NamedTuple):
    outside: list[Stage]
    folded: list[Stage]  # the round's, and the one that stood for the rounds before it
    summary: Stage
    forgotten: list[Trace]


def turn(standing: Standing, loop: int, is_over: bool, allowed_from: int = 0) -> Turn:
    body, ended = standing.graph.body_of(loop), pairs_of(standing.graph.loops[loop].end)
    folded = standing.stages_in(loop)
    maker, before = standing.makers[ended], standing.pasts.get(loop)
    traces = [Trace(stage.uid, stage.seal) for stage in folded if not stage.past]
    inner = (stage.past for stage in folded if stage.past and stage.past is not before)
    traces += [trace for past in inner for each in past.recent for trace in each]
    recent = [*(before.recent if before else ()), traces]
    made = {result for stage in folded for result in stage.makes}
    summary = Stage(
        uid=maker.uid,
        kind=maker.kind,
        step=maker.step,
        tasks=maker.tasks,
        turns=maker.turns,
        heads=maker.heads,
        reads=sorted({result for stage in folded for result in stage.reads} - made),
        makes=[pairs_of(loop)],
        seal=maker.seal,
        sizes={pairs_of(loop): standing.size_of(ended)},
        has_files=any(stage.has_files for stage in folded),
        past=Past(
            loop=loop,
            rounds=before.rounds + 1 if before else 1,
            is_over=is_over,
            allowed_from=allowed_from,
            turns_before=standing.turns_before(loop),
            turns_after=standing.turns_before(body.stop) + 1,
            result=maker.folder_of(ended),
            tasks=tasks_in(folded),
            recent=recent[-REMEMBERED_ROUNDS:],
        ),
    )
    outside = [stage for stage in standing.stages if stage not in folded]
    return Turn(outside, folded, summary, [t for each in recent[:-REMEMBERED_ROUNDS] for t in each])


class Rounds:
    """For a seal. `stages` and `results` change if its stage has ended a round."""

    def __init__(
        self, context: Context, manifest: Manifest, sealed: Stage, results: StageResults
    ) -> None:
        self._context = context
        self._manifest = manifest
        self._uid = sealed.seal
        self.stages: Sequence[Stage] = [*manifest.others, sealed]
        self.results = results
        self.tally = Tally()  # what ending the rounds has added
        self.garbage: list[str] = []
        self.forgotten: list[Trace] = []
        while (loop := loop_at_its_turn(at := Standing(manifest.graph, self.stages))) is not None:
            self._end_round(at, loop)

    def _end_round(self, standing: Standing, number: int) -> None:
        loop = standing.graph.loops[number]
        name, before = step_name(standing.graph.steps[number].label), standing.pasts.get(number)
        if standing.turns_before(loop.last + 1) >= MAX_ROUNDS:
            raise LimitExceeded(f"The loops of a job have at most {MAX_ROUNDS:,} rounds together.")
        own, total, uses = Tally(), Tally(), set[tuple[str, str]]()
        for stage in standing.stages_in(number):
            is_own = stage.seal == self._uid
            results = self.results if is_own else read_results(self._context.workdir, stage)
            (total if before and stage.past is before else own).add(results.tally)
            uses.update(results.uses)
        finished, allowed_from = (before.rounds + 1, before.allowed_from) if before else (1, 0)
        is_over = loop.is_over(finished, own.counters)
        if not is_over and finished >= allowed_from + loop.rounds:
            if not self._manifest.is_resumed:
                raise loop.not_converged(name, finished, own.counters)
            allowed_from = finished
        doubts = loop.doubts(name, finished, own.counters)
        added = Tally(built_in={f"{name}.rounds": 1}, warnings=doubts)
        for each in (own, added):
            total.add(each)
        self.tally.add(added)
        stored = self.results.files.get(pairs_of(loop.end), [])
        self.results = StageResults(
            tally=total, files={pairs_of(number): stored}, uses=sorted(uses)
        )
        self._take(turn(standing, number, is_over, allowed_from), pairs_of(loop.end))

    def _take(self, taken: Turn, carried: str) -> None:
        context = self._context
        if taken.summary.has_files:
            files = ChosenFiles(context.workdir, self._manifest.plan)
            files.add_sealed(taken.folded)
            files.save(self._uid, files.all())
        self.stages = [*taken.outside, taken.summary]
        self.forgotten += taken.forgotten
        self.garbage += [
            context.scratch.result(stage.uid, stage.folder_of(result))
            for stage in taken.folded
            for result in stage.makes
            if result != carried and result not in stage.dropped
        ]
