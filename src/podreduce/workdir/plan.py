"""What the plan task has found out about a job: its graph, its inputs and its outputs."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

from podreduce.io.formats.records import Source
from podreduce.job.joins import LEFT_EDGE
from podreduce.job.loops import Loop
from podreduce.spec.entry_point import EntryPoint
from podreduce.spec.names import function_name, step_name
from podreduce.spec.protocol import StepOutline
from podreduce.spec.task_spec import CacheSpec, MountKind, OutputSpec, StreamingSpec
from podreduce.storage.documents import Document
from podreduce.workdir.counters import Counters

REDUCE = -1

MapKind = Literal["absent", "plain", "tables", "per_task", "graph", "needs_position", "rows"]


class Action(NamedTuple):
    """One function of a step: the map of one of its edges, or its reduce."""

    step: int
    edge: int = REDUCE

    @property
    def kind(self) -> Literal["map", "reduce"]:
        return "reduce" if self.edge == REDUCE else "map"


class Edge(Struct, frozen=True, omit_defaults=True):
    """Something that a step's map reads: the pairs of an earlier step, or else some inputs."""

    step: int | None = None
    kind: MapKind = "plain"
    inputs: list[int] = []  # their positions in the spec
    sources: list[Source] = []  # one for each of those
    size: int = 0  # of those inputs
    split_size: int | None = None  # the step's own, by which they were cut
    has_near: bool = False  # some of those inputs name the nodes that their tasks prefer


class Join(Struct, frozen=True):
    """How a join's step gets its matches.

    In a broadcast join, each task reads all the pairs of the step `right`. In a shuffle join, it
    reads its share of the step `replies`.
    """

    right: int
    replies: int
    memory: int  # that a task may spend on holding the right side


class StepPlan(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One step without its functions: all that is needed to choose its stages."""

    label: str = ""
    map_label: str = ""
    edges: list[Edge]
    side: dict[str, int] = {}
    outputs: list[str] = []
    shuffles: bool = False
    reducers: int | None = None  # None until the size of what the step reads is known
    has_own_reducers: bool = False  # the job or its spec has said how many
    total_order: bool = False
    sorts_values: bool = False
    combines: bool = False
    spreads: bool = False
    join: Join | None = None
    loop: Loop | None = None


class Graph:
    """A job's steps, with the questions that can be asked about how they are linked."""

    def __init__(self, steps: list[StepPlan]) -> None:
        self.steps = steps

    def maps_of(self, step: int) -> list[Action]:
        return [Action(step, edge) for edge in range(len(self.steps[step].edges))]

    @cached_property
    def actions(self) -> list[Action]:
        """Each comes after all that it depends on."""
        return [
            action
            for number, step in enumerate(self.steps)
            for action in self.maps_of(number) + ([Action(number)] if step.shuffles else [])
        ]

    def edge(self, action: Action) -> Edge:
        return self.steps[action.step].edges[action.edge]

    def origin_name(self, action: Action) -> str | None:
        """Of the step that a map reads. None if it reads inputs."""
        step = self.edge(action).step
        return None if step is None else step_name(self.steps[step].label)

    def readers_of(self, step: int) -> list[Action]:
        return self._readers.get(step, [])

    @cached_property
    def _readers(self) -> dict[int | None, list[Action]]:
        readers: dict[int | None, list[Action]] = {}
        for action in self.actions:
            if action.kind == "map":
                readers.setdefault(self.edge(action).step, []).append(action)
        return readers

    def writes_parts(self, step: int) -> bool:
        """Itself, or through the step that `rowsPerFile` adds, which must change no default."""
        kinds = (self.edge(action).kind for action in self.readers_of(step))
        return bool(self.steps[step].outputs) or "rows" in kinds

    def maps_from(self, action: Action) -> Iterator[Action]:
        """The map itself, and all that its pairs reach without a shuffle."""
        found, seen = [action], set[int]()
        for each in found:
            yield each
            if self.gives_pairs(each) and each.step not in seen:
                seen.add(each.step)
                found += self.readers_of(each.step)

    def leads_to_parts(self, action: Action) -> bool:
        """Whether the map's pairs reach an output without a shuffle."""
        maps = self.maps_from(action)
        return any(self.gives_pairs(each) and self.writes_parts(each.step) for each in maps)

    @property
    def has_one_step(self) -> bool:
        return all(
            edge.kind == "rows" for step in self.steps[1:] for edge in step.edges or [Edge()]
        )

    def may_emit(self, outputs: Iterable[str]) -> bool:
        """Whether any of these outputs is left for `mr.emit` to fill."""
        return not {name for step in self.steps for name in step.outputs}.issuperset(outputs)

    def as_side_input(self, step: int) -> Iterator[str]:
        """The names by which other steps have its pairs in `mr.side`."""
        return (name for other in self.steps for name, each in other.side.items() if each == step)

    def read_by(self, step: int) -> list[int]:
        shape = self.steps[step]
        found = [edge.step for edge in shape.edges if edge.step is not None]
        found += [shape.join.right, shape.join.replies] if shape.join else []
        return [*found, *shape.side.values(), *([shape.loop.start] if shape.loop else [])]

    def is_kept(self, step: int) -> bool:
        """Whether its pairs must be stored, whichever of the maps that read them are fused."""
        return step in self._kept

    @cached_property
    def _kept(self) -> set[int]:
        kept = {each for step in self.steps for each in step.side.values()}
        for step in self.steps:
            kept |= {step.join.right, step.join.replies} if step.join else set()
            kept |= {step.loop.start, step.loop.end} if step.loop else set()
        return kept

    def is_read_as_tables(self, step: int) -> bool:
        """By a later step, or by one that gets its pairs through a loop."""
        steps = [step]
        for each in steps:
            loops = (at for at, loop in self.loops.items() if each in (loop.start, loop.end))
            steps += [at for at in loops if at not in steps]
        readers = (action for each in steps for action in self.readers_of(each))
        return any(self.edge(action).kind == "tables" for action in readers)

    @cached_property
    def joins_by_helper(self) -> dict[int | None, Join]:
        """The join that each of its two helper steps belongs to."""
        joins = filter(None, (step.join for step in self.steps))
        return {
            helper: join
            for join in joins
            for helper in (self.steps[join.replies].edges[0].step, join.replies)
        }

    def key_map_of(self, join: Join) -> Action:
        """The helper's map that gives the join keys of the left side."""
        return Action(self.steps[join.replies].edges[0].step or 0, LEFT_EDGE)

    def final_map_of(self, join: Join) -> Action:
        """The map that gives the join's own pairs."""
        return Action([step.join for step in self.steps].index(join), 0)

    @cached_property
    def loops(self) -> dict[int, Loop]:
        return {number: step.loop for number, step in enumerate(self.steps) if step.loop}

    def body_of(self, loop: int) -> range:
        return range(loop + 1, self.loops[loop].last + 1)

    def loops_around(self, step: int) -> list[int]:
        """The outermost comes first."""
        return [loop for loop in self.loops if step in self.body_of(loop)]

    def has_loop_edge_between(self, earlier: int, later: int) -> bool:
        edges = (edge for at, loop in self.loops.items() for edge in (at, loop.last))
        return any(earlier <= edge < later for edge in edges)

    def gives_pairs(self, action: Action) -> bool:
        """Whether it gives its step's own pairs, and not those for a shuffle."""
        return action.kind == "reduce" or not self.steps[action.step].shuffles

    def label(self, action: Action) -> str:
        step = self.steps[action.step]
        return step.label if action.kind == "reduce" else step.map_label

    def function(self, action: Action) -> str:
        return function_name(action.kind, self.label(action))


class FrozenCode(Document, frozen=True, kw_only=True):
    """Where a plan has left the job's code, and where the job is in it."""

    archive: str  # the UID of the plan that stored it
    entry: EntryPoint | None  # unless it is a streaming job
    streaming: StreamingSpec | None
    side_files: list[str] = []
    has_packages: bool = False  # in a zip of their own
    user_folder: str = ""  # where a local run was first started
    until: str | None = None  # the step at which the job ends, if not its last


class Plan(Struct, frozen=True, kw_only=True):
    """What holds for a whole job: its code, its steps, its inputs and its outputs."""

    uid: str  # of the plan task that cut the inputs into shards
    code: FrozenCode
    params: dict[str, str]
    steps: list[StepPlan]
    split_size: int | None = None
    started: float = 0  # when the job's first plan began
    output: OutputSpec
    replaces: str | None = None  # the UID of the job whose output was there when this was planned
    named_outputs: dict[str, OutputSpec] = {}
    named_replace: dict[str, str | None] = {}  # like `replaces`, by name
    schemas: dict[str, bytes] = {}  # by output: the Parquet columns that its table has so far
    schemas_since: int = 0  # what tasks settled before this epoch came from other code
    cache: CacheSpec | None = None
    fingerprints: str = ""  # the UID of the plan that has taken the code's fingerprints
    own_variables: list[str] = []  # those of `pod.env` that differ from pod to pod
    journal_keys: dict[str, str] = {}  # by action: a digest of its map's or reduce's fingerprint
    keeps_finished: bool = False  # the journals of the job's earlier code are replayed too
    mounts: dict[str, MountKind] = {}
    excused: list[str] = []  # the digests of finished tasks' uses that `keepFinished` lets pass
    commits: dict[str, str] = {}  # of the datasets on Hugging Face that it reads
    notes: list[str] = []  # for the summary
    outline: list[StepOutline] = []  # for the table of steps
    counters: Counters | None = None  # what the plan itself has counted

    @property
    def outputs(self) -> dict[str, OutputSpec]:
        """The main output's name is empty. It comes last, as it is published last."""
        return {**self.named_outputs, "": self.output}
