"""The stages that a job has begun, and the datasets that they read and make.

A dataset is a step's pairs, or one map's side of a shuffle. It is named for what it is, whichever
stage has made it. Its files lie under that stage's UID, so those of a stage that runs again never
mix with the old ones.
"""

from collections.abc import Iterable
from typing import NamedTuple, NewType

from msgspec import Struct

from podreduce.spec.names import WorkKind
from podreduce.workdir.counters import CacheStats
from podreduce.workdir.plan import Action

_STAGES_OF_A_STEP: dict[WorkKind, int] = {"map": 1, "merge": 3, "reduce": 5}  # seals lie between
_STAGES_OF_A_ROUND = 10_000  # more than a job without loops can have

Dataset = NewType("Dataset", str)


def pairs_of(step: int) -> Dataset:
    return Dataset(f"pairs-{step}")


def shuffle_of(action: Action) -> Dataset:
    return Dataset(f"shuffle-{action.step}-{action.edge}")


def merged_of(step: int) -> Dataset:
    return Dataset(f"merged-{step}")


def stage_number(step: int, kind: WorkKind, earlier_rounds: int = 0) -> int:
    """Stages run in this order, unless they are delayed. Those that are fused leave gaps."""
    within_a_round = 2 * len(_STAGES_OF_A_STEP) * step + _STAGES_OF_A_STEP[kind]
    return _STAGES_OF_A_ROUND * earlier_rounds + within_a_round


class MergeShape(Struct, frozen=True):
    """How a merge stage is divided into tasks.

    Task `group * bands + band` reads one band of partitions from one group of maps.
    """

    groups: int
    bands: int

    def partitions(self, band: int, reducers: int) -> range:
        return range(band * reducers // self.bands, (band + 1) * reducers // self.bands)

    def band_of(self, partition: int, reducers: int) -> int:
        return ((partition + 1) * self.bands - 1) // reducers


class Size(Struct, frozen=True, array_like=True):
    """The size of a dataset or a file, in bytes and in pairs."""

    stored: int = 0
    plain: int = 0  # before compressing and combining; no split changes this
    pairs: int = 0

    @classmethod
    def total(cls, sizes: Iterable["Size"]) -> "Size":
        return cls(*map(sum, zip(*((s.stored, s.plain, s.pairs) for s in sizes), strict=True)))


class StageUids(NamedTuple):
    """The UIDs under which a sealed stage has left its documents."""

    uid: str
    seal: str


class FinishedRounds(Struct, frozen=True, kw_only=True):
    """All finished rounds of a loop, which take the place of their stages in the manifest."""

    loop: int
    rounds: int
    is_over: bool
    allowed_from: int  # `at_most` counts from this round, at which the job was resumed
    rounds_before: int
    rounds_after: int
    dataset: Dataset  # the name under which the last round has stored its pairs
    tasks: dict[WorkKind, int]
    recent: list[list[StageUids]]  # of the latest rounds, whose records are kept


class Stage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One wave of tasks of the same kind, which all run the same functions."""

    uid: str  # of the plan or seal that chose it
    kind: WorkKind
    step: int
    tasks: int
    earlier_rounds: int = 0  # the rounds that all loops have finished before it
    delay: int = 0  # what `planner/ordering.py` adds to its number; below 0 if it comes sooner
    round: int = 0  # of the outermost loop around it, from 1
    heads: list[Action] = []  # each task begins with one of these
    fused: list[Action] = []  # and then runs all of these, in order
    stores: list[int] = []  # the steps whose pairs later stages read
    samples: list[int] = []  # the steps whose total order needs a sample of those
    reducers: dict[int, int] = {}  # by step, for each shuffle that it deals with
    merge: MergeShape | None = None  # for merge tasks, and for the reducers after them
    reads: list[Dataset] = []
    makes: list[Dataset] = []
    # If it runs as a branch of another stage: that one's head, and its own first task among all.
    runs_beside: Action | None = None
    first_task: int = 0
    reused: int = 0  # its first tasks, which have their results in the cache
    cache_stats: dict[str, CacheStats] = {}  # with a cache, by function
    # These tasks have had to run again, so only their receipts from that epoch on count.
    redo: str = ""
    redo_since: int = 0
    # Once it is sealed:
    seal: str = ""  # the seal's UID
    sizes: dict[Dataset, Size] = {}
    has_files: bool = False
    dropped: list[Dataset] = []  # deleted, since no later stage needs them
    finished_rounds: FinishedRounds | None = None  # if it represents a loop's rounds so far

    @property
    def number(self) -> int:
        return stage_number(self.step, self.kind, self.earlier_rounds) + self.delay

    def represents(self, number: int) -> bool:
        done = self.finished_rounds
        first = stage_number(done.loop, "map", done.rounds_before) if done else None
        return (first or self.number) <= number <= self.number

    @property
    def actions(self) -> list[Action]:
        return [] if self.finished_rounds else [*self.heads, *self.fused]

    def folder_of(self, dataset: Dataset) -> Dataset:
        return self.finished_rounds.dataset if self.finished_rounds else dataset

    def partitions_of(self, task: int) -> range:
        """Those that a reduce task takes, one after another."""
        reducers = self.reducers[self.step]
        return range(task * reducers // self.tasks, (task + 1) * reducers // self.tasks)
