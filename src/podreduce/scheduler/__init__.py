"""The master's decisions, as one pure function. The operator feeds it pods; a laptop, processes."""

from podreduce.scheduler.master import schedule
from podreduce.scheduler.summary import format_duration
from podreduce.scheduler.world import (
    Attempt,
    Decision,
    Defaults,
    Launch,
    Obstacle,
    State,
    World,
)

__all__ = [
    "Attempt",
    "Decision",
    "Defaults",
    "Launch",
    "Obstacle",
    "State",
    "World",
    "format_duration",
    "schedule",
]
