"""Formatting a job's status and result as text or JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from podreduce.client.views.advice import after_failure
from podreduce.io.outputs.result import Result
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.status import FailedAttempt, JobStatus

MOST_LIVE_COUNTERS = 12
_MOST_SKIPS_SHOWN = 10
# These counters come after the job's own.
_BUILT_IN = re.compile(r"(plan|commit)\.|([\w-]+\.(\w+\.)?)?(map|merge|reduce)\.|[\w-]+\.rounds$")
# These counters are shown only if they are not zero.
_RARE = re.compile(r"(.+\.)?(map|merge|reduce)\.(skipped|spills)")


class PhaseBar(NamedTuple):
    """A progress bar for all of a job's tasks of one kind."""

    kind: str  # map, merge or reduce
    done: int
    total: int
    pace: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.done}/{self.total}" + (f" ({self.pace})" if self.pace else "")


def bars(status: JobStatus) -> list[PhaseBar]:
    counts = ((kind, status.tasks.get(kind)) for kind in WORK_KINDS)
    return [
        PhaseBar(kind, count.done, count.total) for kind, count in counts if count and count.total
    ]


def activity(status: JobStatus) -> str:
    """Such as `Mapping`, `Reducing at count+top`, or `Mapping at share in round 3`."""
    where = f" at {status.step}" if status.step else ""
    return f"{status.phase or 'Pending'}{where}" + (
        f" in round {status.round:,}" if status.round else ""
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def counter_lines(counters: Mapping[str, int]) -> Iterator[str]:
    counters = {n: count for n, count in counters.items() if count or not _RARE.fullmatch(n)}
    width = max(map(len, counters), default=0)
    digits = max((len(f"{count:,}") for count in counters.values()), default=0)
    for name in sorted(counters, key=lambda name: (bool(_BUILT_IN.match(name)), name)):
        yield f"  {name:<{width}}  {counters[name]:>{digits},}"


def failure_line(failure: FailedAttempt) -> str:
    node = f" on {failure.node}" if failure.node else ""
    cause = failure.message.partition("\n")[0]
    return f"{failure.task}, attempt {failure.attempt}{node}: {failure.reason}: {cause}"


def failure_lines(status: JobStatus) -> list[str]:
    """A line for each distinct failure. One that the job's own message quotes is not repeated."""
    groups = defaultdict(list)
    for failure in status.current_failures:
        groups[failure.reason, failure.message].append(failure)
    lines = []
    for *earlier, latest in groups.values():
        if status.phase == "Failed" and status.message.endswith(latest.message):
            latest = latest.model_copy(update={"message": "the error above"})
        lines.append(
            failure_line(latest) + (f" (and {len(earlier)} more like it)" if earlier else "")
        )
    return lines


def summary(name: str, result: Result, duration: str) -> str:
    took = f" in {duration}" if duration not in ("", "0s") else ""
    return "\n".join([f"{name} succeeded{took}: {written(result)}", *diagnostics(result)])


def written(result: Result) -> str:
    own = result.own_parts
    return (
        f"{counted(len(own), 'part')} in {result.output}"
        if own
        else f"its output is {result.output}"
    )


def diagnostics(result: Result) -> list[str]:
    lines = [f"Output {name}: {folder}" for name, folder in result.outputs.items()]
    lines += [*counter_lines(result.counters), *result.notes]
    return lines + skip_lines(result.skipped) + [f"Warning: {w}" for w in result.warnings]


def skip_lines(skipped: Sequence[str]) -> list[str]:
    lines = [f"Skipped {record}" for record in skipped[:_MOST_SKIPS_SHOWN]]
    if (more := len(skipped) - _MOST_SKIPS_SHOWN) > 0:
        lines.append(f"Skipped {more:,} more, which _SUCCESS lists")
    return lines


def next_steps(status: JobStatus, address: str) -> list[str]:
    steps = after_failure(status, address)
    return [f"  {purpose:<18} {command}" for purpose, command in steps.items()]


def as_json(
    name: str, output: str, status: JobStatus, result: Result | None = None, reason: str = ""
) -> str:
    fields: dict[str, Any] = {"name": name, "output": output, "reason": reason or status.reason}
    fields |= status.model_dump(mode="json", exclude={"checkpoint"})
    if result:
        fields |= {"parts": result.parts, "counters": result.counters, "skipped": result.skipped}
        fields |= {"outputs": result.outputs, "notes": result.notes}
        fields["warnings"] = list(dict.fromkeys([*result.warnings, *status.warnings]))
    return json.dumps(fields)
