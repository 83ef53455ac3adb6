"""Where a job stands: which results it has, and which of its functions are still to run."""

from collections.abc import Sequence

from podreduce.spec.names import WORK_KINDS, WorkKind
from podreduce.workdir.plan import Action, Graph, Join
from podreduce.workdir.stages import Size, Stage, merged_of, pairs_of, shuffle_of, stage_number

# What a task spends on holding a join's right side, as Python's objects.
_BYTES_OF_A_PAIR, _BYTES_OF_A_BYTE = 200, 8


class GraphState:
    """`stages` are those that have begun and still count. Of a loop, it sees the current round."""

    def __init__(self, graph: Graph, stages: Sequence[Stage]) -> None:
        self.graph = graph
        self.stages = stages
        self.makers = {result: stage for stage in stages if stage.seal for result in stage.makes}
        self.finished_rounds = {
            stage.finished_rounds.loop: stage.finished_rounds
            for stage in stages
            if stage.finished_rounds
        }
        self.begun = {action for stage in stages for action in stage.actions}
        self.waiting = [
            action
            for action in graph.actions
            if not (action in self.begun or self.is_behind(action.step))
            if not self.is_unneeded(action.step)
        ]

    def is_behind(self, step: int) -> bool:
        """Whether it is a loop that is over, or in one."""
        finished_rounds = (
            self.finished_rounds.get(loop) for loop in (*self.graph.loops_around(step), step)
        )
        return any(
            finished_rounds and finished_rounds.is_over for finished_rounds in finished_rounds
        )

    def stages_in(self, loop: int) -> list[Stage]:
        """Those of its current round, and the one that stands for the rounds before."""
        steps = range(loop, self.graph.body_of(loop).stop)
        return [
            s
            for s in self.stages
            if (s.finished_rounds.loop if s.finished_rounds else s.step) in steps
        ]

    def is_unneeded(self, step: int) -> bool:
        """Whether it would only help a join whose right side has turned out to be small."""
        join = self.graph.joins_by_helper.get(step)
        return join is not None and self.is_small(join)

    def is_small(self, join: Join) -> bool:
        if (right := self.pairs(join.right)) not in self.makers:
            return False
        size = self.size_of(right)
        return _BYTES_OF_A_PAIR * size.pairs + _BYTES_OF_A_BYTE * size.plain < join.memory

    def rounds_before(self, step: int) -> int:
        return max(
            (
                finished_rounds.rounds_after
                for finished_rounds in self.finished_rounds.values()
                if finished_rounds.loop < step
            ),
            default=0,
        )

    def round_of(self, step: int) -> int:
        for loop in self.graph.loops_around(step):
            return self.finished_rounds[loop].rounds + 1 if loop in self.finished_rounds else 1
        return 0

    def due_again(self) -> Stage | None:
        """An unsealed stage goes on once all that comes before it is done."""
        unsealed = (stage for stage in self.stages if not stage.seal)
        first = min(unsealed, key=lambda stage: stage.number, default=None)
        if first and self.waiting:
            action = self.waiting[0]
            other = stage_number(action.step, action.kind, self.rounds_before(action.step))
            return first if first.number <= other else None
        return first

    def next_heads(self) -> list[Action]:
        """A step's reduce, or all of its maps that no other stage has run."""
        first = self.waiting[0]
        return [each for each in self.waiting if (each.step, each.kind) == (first.step, first.kind)]

    def pairs(self, step: int) -> str:
        """The result that has a step's pairs. A loop's first round gets those of its start."""
        while (loop := self.graph.loops.get(step)) and step not in self.finished_rounds:
            step = loop.start
        return pairs_of(step)

    def size_of(self, result: str) -> Size:
        return self.makers[result].sizes.get(result, Size())

    def shuffle_size(self, step: int) -> Size:
        return Size.total(self.size_of(shuffle_of(each)) for each in self.graph.maps_of(step))

    def shuffled(self, step: int) -> list[str]:
        """The results that the step's reducers read, in the order of their values."""
        if any(merged_of(step) in stage.makes for stage in self.stages):
            return [merged_of(step)]
        return list(map(shuffle_of, self.graph.maps_of(step)))

    def needs(self, action: Action) -> list[str]:
        """What a stage must read to run this as its head."""
        if action.kind == "reduce":
            return self.shuffled(action.step) + self.needs_besides(action)
        origin = self.graph.edge(action).step
        return ([] if origin is None else [self.pairs(origin)]) + self.needs_besides(action)

    def needs_besides(self, action: Action) -> list[str]:
        """What it reads even if it is fused: side inputs, and the other side of a join."""
        shape = self.graph.steps[action.step]
        steps = list(shape.side.values())
        if join := shape.join:
            steps.append(join.right if self.is_small(join) else join.replies)
        return list(map(self.pairs, steps))

    def needed_results(self) -> set[str]:
        """All that the stages which are unfinished, or still to come, may read."""
        graph = self.graph
        needed = {result for action in self.waiting for result in self.needs(action)}
        for loop in (each for each in graph.loops if not self.is_behind(each)):
            read = {each for step in graph.body_of(loop) for each in graph.read_by(step)}
            needed |= {self.pairs(each) for each in read if each <= loop}
        return needed.union(*(stage.reads for stage in self.stages if not stage.seal))

    def is_last(self, stage: Stage) -> bool:
        is_alone = all(other.seal for other in self.stages)
        return is_alone and set(self.waiting) <= set(stage.actions)


def tasks_in(stages: Sequence[Stage]) -> dict[WorkKind, int]:
    counts = dict.fromkeys(WORK_KINDS, 0)
    for stage in stages:
        for kind, tasks in (
            stage.finished_rounds.tasks if stage.finished_rounds else {stage.kind: stage.tasks}
        ).items():
            counts[kind] += tasks
    return counts
