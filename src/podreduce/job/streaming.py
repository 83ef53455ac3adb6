"""Hadoop Streaming as a kind of map."""

from dataclasses import dataclass

from podreduce.spec.task_spec import StreamingSpec


@dataclass(frozen=True)
class Streaming:
    """The map of a step whose mapper, combiner and reducer are programs that read lines."""

    programs: StreamingSpec
    shuffles: bool = True
