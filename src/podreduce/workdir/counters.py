"""What tasks count, and how it adds up."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podreduce.common.messages import brief, shortened
from podreduce.errors import JobError, LimitExceeded
from podreduce.job.joins import KeyKinds
from podreduce.job.runtime import too_many_counters
from podreduce.spec.limits import MAX_COUNT, MAX_COUNTERS
from podreduce.spec.metrics import Metrics

_MOST_SKIPS_LISTED = 1000
_MOST_WARNINGS = 20
_FIRST_BUILT_IN = 24
_LONGEST_EXAMPLE = 200

# The counters that every job has, named like `map.input_records` or `step2.reduce.spills`.
BuiltIn = Literal[
    "input_records",
    "input_bytes",
    "input_keys",
    "output_records",
    "output_bytes",
    "shuffled_records",  # what is left of a map's output after combining
    "emitted",  # followed by the output's name
    "reused_tasks",
    "reused_bytes",
    "replayed_records",  # whose calls came from a journal
    "spills",
    "skipped",
    "blank_rows",
    "files_left",  # in the task's working folder
    "store_requests",
]


class CacheStats(NamedTuple):
    """How many tasks of a function the cache had, and why it lacked the others."""

    reused: int
    tasks: int
    why: str
    used_the_network: bool = False

    def plus(self, other: "CacheStats") -> "CacheStats":
        why = self.why if self.reused < self.tasks else other.why
        is_online = self.used_the_network or other.used_the_network
        return CacheStats(self.reused + other.reused, self.tasks + other.tasks, why, is_online)

    def line(self, function: str) -> str:
        line = f"Reused {self.reused:,} of {self.tasks:,} {function} tasks from the cache"
        if self.used_the_network:
            line += ", which had used the network"
        left = self.tasks - self.reused
        return f"{line}; {left:,} to {function.rpartition('.')[2]}: {self.why}" if left else line


class Counters(Struct, kw_only=True):
    """What one task, one stage or a whole job has counted, with its skips and warnings."""

    built_in: dict[str, int] = {}
    user: dict[str, int] = {}  # from `mr.count`
    skips: int = 0
    skipped: list[str] = []
    warnings: list[str] = []
    # For those of both that quote the data: what an output folder may hold in their place.
    redacted: dict[str, str] = {}
    examples: dict[str, str] = {}  # for some built-in counters, the first thing that they counted
    cache_stats: dict[str, CacheStats] = {}  # with a cache, by function
    key_kinds: dict[str, KeyKinds] = {}  # by join
    notes: list[str] = []  # for the summary
    shared: set[str] = set()  # the functions whose calls were offered to backups
    rate_limited: set[str] = set()  # the functions that mostly waited for their `per_second`
    metrics: dict[str, Metrics] = {}  # by function

    def add(self, other: "Counters") -> None:
        _add(self.built_in, other.built_in)
        _add(self.user, other.user)
        if len(self.user) > MAX_COUNTERS:
            raise too_many_counters()
        for name in other.user:
            if abs(self.user[name]) > MAX_COUNT:
                raise LimitExceeded(
                    f"The counter {brief(name)} has passed 64 bits. To add up numbers so large, "
                    "yield them and reduce with sum."
                )
        self.examples = other.examples | self.examples
        for name, each in other.cache_stats.items():
            self.cache_stats[name] = (
                self.cache_stats[name].plus(each) if name in self.cache_stats else each
            )
        for name, kinds in other.key_kinds.items():
            own = self.key_kinds.get(name) or KeyKinds()
            self.key_kinds[name] = KeyKinds(own.left | kinds.left, own.right | kinds.right)
        for name, metrics in other.metrics.items():
            self.metrics[name] = Metrics.total([self.metrics.get(name) or Metrics(), metrics])
        self.rate_limited |= other.rate_limited
        self.shared |= other.shared
        self.note(*other.notes)
        self.skips += other.skips
        self.skipped += (listed := other.skipped[: _MOST_SKIPS_LISTED - len(self.skipped)])
        self.warn(other.warnings)
        self.redacted |= {
            t: other.redacted[t] for t in other.warnings + listed if t in other.redacted
        }

    def note(self, *notes: str) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *notes]))[:_MOST_WARNINGS]

    def warn(self, warnings: Iterable[str]) -> None:
        self.warnings += [new for new in warnings if new not in self.warnings]
        for dropped in self.warnings[:-_MOST_WARNINGS]:
            self.redacted.pop(dropped, None)
        del self.warnings[:-_MOST_WARNINGS]

    def warn_quoting(self, before: str, data: str, after: str) -> None:
        """For a warning that quotes the job's data, such as a key."""
        self.warn([warning := before + data + after])
        self.redacted[warning] = f"{before}…{after}"

    def without_data(self, texts: Iterable[str]) -> list[str]:
        return [self.redacted.get(text, text) for text in texts]

    @property
    def latest_warning(self) -> str:
        return self.warnings[-1] if self.warnings else ""

    def merged(self) -> dict[str, int]:
        """A status keeps only the first, so those of many steps must not crowd out the user's."""
        built_in = list(self.built_in.items())
        merged = dict(built_in[:_FIRST_BUILT_IN])
        _add(merged, dict(sorted(self.user.items())))
        _add(merged, dict(built_in[_FIRST_BUILT_IN:]))
        return merged


class FunctionCounters(NamedTuple):
    """The built-in counters of one function, such as `step2.map`, among those of its task."""

    task: Counters
    function: str

    def add(self, quantity: BuiltIn, amount: int, example: str | None = None) -> None:
        name = f"{self.function}.{quantity}"
        if example is not None:
            self.task.examples.setdefault(name, shortened(example, _LONGEST_EXAMPLE))
        self.task.built_in[name] = self.task.built_in.get(name, 0) + amount


def too_many_skips(allowed: int, example: str) -> JobError:
    return JobError(
        "TooManyBadRecords", f"More than skipBadRecords ({allowed}) are bad, such as: {example}"
    )


def _add(totals: dict[str, int], counts: Mapping[str, int]) -> None:
    for name, count in counts.items():
        totals[name] = totals.get(name, 0) + count


def of_a_finished_task(counters: Mapping[str, int], function: str, sampled: Metrics) -> Metrics:
    """Adds the task and its records to what a sampler has measured."""
    return replace(
        sampled,
        tasks=1,
        records_in=counters.get(f"{function}.input_records", 0),
        records_out=counters.get(f"{function}.output_records", 0),
    )
