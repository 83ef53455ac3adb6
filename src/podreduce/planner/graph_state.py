"""Which datasets a job has so far, and which of its functions are still to run."""

from collections.abc import Sequence

from podreduce.planner.joins import can_broadcast
from podreduce.planner.ordering import stage_numbers
from podreduce.spec.names import WORK_KINDS, WorkKind
from podreduce.workdir.plan import Action, Graph, Join
from podreduce.workdir.stages import (
    Dataset,
    Size,
    Stage,
    merged_of,
    pairs_of,
    shuffle_of,
    stage_number,
)


class GraphState:
    """A job's graph together with the stages that have begun and are still valid.

    Of a loop, it sees only the current round.
    """

    def __init__(self, graph: Graph, stages: Sequence[Stage]) -> None:
        self.graph = graph
        self.stages = stages
        self.makers = {dataset: stage for stage in stages if stage.seal for dataset in stage.makes}
        self.finished_rounds = {done.loop: done for s in stages if (done := s.finished_rounds)}
        self.begun = {action for stage in stages for action in stage.actions}
        self._numbers = stage_numbers(graph)
        self.waiting = [
            action
            for action in sorted(graph.actions, key=lambda a: self._numbers[a.step, a.kind])
            if not (action in self.begun or self.is_finished_loop(action.step))
            if not self.is_unneeded(action.step)
        ]

    def is_finished_loop(self, step: int) -> bool:
        """Whether the step is a loop that is over, or lies in one."""
        loops = (*self.graph.loops_around(step), step)
        return any(done.is_over for done in self.finished_rounds.values() if done.loop in loops)

    def stages_in(self, loop: int) -> list[Stage]:
        """The stages of the loop's current round, and the one that represents earlier rounds."""
        steps = range(loop, self.graph.body_of(loop).stop)
        return [
            stage
            for stage in self.stages
            if (stage.finished_rounds.loop if stage.finished_rounds else stage.step) in steps
        ]

    def is_unneeded(self, step: int) -> bool:
        """Whether the step only helps a join that has turned out to be a broadcast join."""
        join = self.graph.joins_by_helper.get(step)
        return join is not None and self.is_broadcast(join)

    def is_broadcast(self, join: Join) -> bool:
        """False for as long as the right side has not been computed."""
        right = self.pairs(join.right)
        return right in self.makers and can_broadcast(join, self.size_of(right))

    def rounds_before(self, step: int) -> int:
        """How many rounds all loops together have finished before the step."""
        earlier = (done for done in self.finished_rounds.values() if done.loop < step)
        return max((done.rounds_after for done in earlier), default=0)

    def round_of(self, step: int) -> int:
        for loop in self.graph.loops_around(step):
            return self.finished_rounds[loop].rounds + 1 if loop in self.finished_rounds else 1
        return 0

    def delay_of(self, step: int, kind: WorkKind) -> int:
        return self._numbers[step, kind] - stage_number(step, kind)

    def stage_to_resume(self) -> Stage | None:
        """The first unsealed stage, once all that comes before it is done."""
        unsealed = (stage for stage in self.stages if not stage.seal)
        first = min(unsealed, key=lambda stage: stage.number, default=None)
        if first and self.waiting:
            step, kind = self.waiting[0].step, self.waiting[0].kind
            other = stage_number(step, kind, self.rounds_before(step)) + self.delay_of(step, kind)
            return first if first.number <= other else None
        return first

    def next_heads(self) -> list[Action]:
        """A step's reduce, or all of its maps that no other stage has run."""
        first = self.waiting[0]
        return [each for each in self.waiting if (each.step, each.kind) == (first.step, first.kind)]

    def pairs(self, step: int) -> Dataset:
        """The dataset that holds a step's pairs. A loop's first round gets those of its start."""
        while (loop := self.graph.loops.get(step)) and step not in self.finished_rounds:
            step = loop.start
        return pairs_of(step)

    def size_of(self, dataset: Dataset) -> Size:
        return self.makers[dataset].sizes.get(dataset, Size())

    def shuffle_size(self, step: int) -> Size:
        return Size.total(self.size_of(shuffle_of(each)) for each in self.graph.maps_of(step))

    def shuffled(self, step: int) -> list[Dataset]:
        """The datasets that the step's reducers read, in the order of their values."""
        if any(merged_of(step) in stage.makes for stage in self.stages):
            return [merged_of(step)]
        return list(map(shuffle_of, self.graph.maps_of(step)))

    def needs(self, action: Action) -> list[Dataset]:
        """The datasets that a stage must read if its tasks begin with this function."""
        if action.kind == "reduce":
            return self.shuffled(action.step) + self.needs_besides(action)
        origin = self.graph.edge(action).step
        return ([] if origin is None else [self.pairs(origin)]) + self.needs_besides(action)

    def needs_besides(self, action: Action) -> list[Dataset]:
        """What it reads even if it is fused: side inputs, and a join's right side or replies."""
        shape = self.graph.steps[action.step]
        steps = list(shape.side.values())
        if join := shape.join:
            steps.append(join.right if self.is_broadcast(join) else join.replies)
        return list(map(self.pairs, steps))

    def needed_datasets(self) -> set[Dataset]:
        """All that the stages which are unfinished, or still to come, may read."""
        graph = self.graph
        needed = {dataset for action in self.waiting for dataset in self.needs(action)}
        for loop in (each for each in graph.loops if not self.is_finished_loop(each)):
            read = {each for step in graph.body_of(loop) for each in graph.read_by(step)}
            needed |= {self.pairs(each) for each in read if each <= loop}
        return needed.union(*(stage.reads for stage in self.stages if not stage.seal))

    def is_last(self, *running: Stage) -> bool:
        """Whether nothing is left after these stages, which the state does not hold yet."""
        is_alone = all(other.seal for other in self.stages)
        return is_alone and set(self.waiting) <= {a for stage in running for a in stage.actions}


def tasks_in(stages: Sequence[Stage]) -> dict[WorkKind, int]:
    counts = dict.fromkeys(WORK_KINDS, 0)
    for stage in stages:
        done = stage.finished_rounds
        for kind, tasks in (done.tasks if done else {stage.kind: stage.tasks}).items():
            counts[kind] += tasks
    return counts
