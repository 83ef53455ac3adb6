"""What a job that succeeded gives back."""

from dataclasses import dataclass, field

from podreduce.spec.metrics import StepTotals


@dataclass(frozen=True)
class Result:
    """A finished job's output folder, parts, counters and warnings."""

    output: str  # the folder
    parts: list[str]  # each part's path or URL, in order
    counters: dict[str, int]
    skipped: list[str]  # where each skipped record is, and why it failed
    warnings: list[str]
    outputs: dict[str, str] = field(default_factory=dict)  # each named output's folder
    notes: list[str] = field(default_factory=list)  # on reuse, fixed code and partitions
    partitions: list[str] | None = None  # those that it wrote, if it kept the others
    format: str = ""  # the output's, which is `custom` for a job with `write`
    uid: str = ""  # the job's
    steps: list[StepTotals] = field(default_factory=list, repr=False, compare=False)

    @property
    def own_parts(self) -> list[str]:
        """`parts` without those that the job kept."""
        if self.partitions is None:
            return self.parts
        folders = {f"{self.output}/{name}" for name in self.partitions}
        return [part for part in self.parts if part.rpartition("/")[0] in folders]
