"""Formatting a job's status and result as text or JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import asdict

from podreduce.client.display.tables import aligned, step_rows
from podreduce.client.views.advice import after_failure
from podreduce.client.views.units import counted
from podreduce.io.outputs.result import Result
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.status import FailedAttempt, JobStatus

_MOST_SKIPS_SHOWN = 10
# These counters come after the job's own.
_BUILT_IN = re.compile(r"(plan|commit)\.|([\w-]+\.(\w+\.)*)?(map|merge|reduce)\.|[\w-]+\.rounds$")
# Of those, the ones that are worth a line if they are not zero. The table of steps has the others.
_NOTABLE = re.compile(r"(plan|commit)\..*|.*\.(skipped|replayed_records)")
_PLAIN_REUSE = re.compile(r"Reused (\S+) of \1 \S+ tasks from the cache|Reused .* new to the cache")


class PhaseBar(NamedTuple):
    """A progress bar for all of a job's tasks of one kind."""

    kind: str  # map, merge or reduce
    done: int
    total: int
    pace: str = ""
    running: float = 0  # the sum of the shares that its running tasks have done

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


def counter_lines(counters: Mapping[str, int], has_a_table: bool = True) -> list[str]:
    """The job's own counters, and those of ours that the table of steps does not show."""
    own = sorted(name for name in counters if not _BUILT_IN.match(name))
    ours = sorted(
        name
        for name, count in counters.items()
        if count and _BUILT_IN.match(name) and (_NOTABLE.fullmatch(name) or not has_a_table)
    )
    return aligned([name, f"{counters[name]:,}"] for name in (*own, *ours))


def worth_a_line(notes: Iterable[str], has_several_steps: bool) -> list[str]:
    """Leaves out those on reuse that tell no more than the table of steps does."""
    return [note for note in notes if not (has_several_steps and _PLAIN_REUSE.fullmatch(note))]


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


def summary(name: str, result: Result, duration: str, told: Container[object] = ()) -> str:
    took = f" in {duration}" if duration not in ("", "0s") else ""
    heading = f"{name} succeeded{took}: {written(result)}"
    return "\n".join([heading, *aligned(step_rows(result.steps)), *diagnostics(result, told)])


def written(result: Result) -> str:
    own = result.own_parts
    return (
        f"{counted(len(own), 'part')} in {result.output}"
        if own
        else f"its output is {result.output}"
    )


def diagnostics(result: Result, told: Container[object] = ()) -> list[str]:
    """What follows the table of steps. `told` has the notes that were printed on the way."""
    lines = [f"Output {name}: {folder}" for name, folder in result.outputs.items()]
    lines += counter_lines(result.counters, bool(result.steps))
    lines += [
        note for note in worth_a_line(result.notes, len(result.steps) > 1) if note not in told
    ]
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
        fields["steps"] = list(map(asdict, result.steps))
        fields["warnings"] = list(dict.fromkeys([*result.warnings, *status.warnings]))
    return json.dumps(fields)
