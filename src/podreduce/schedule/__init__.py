"""The master's decisions, as one pure function. The operator feeds it pods; a laptop, processes."""

from podreduce.schedule.master import schedule
from podreduce.schedule.summary import format_duration
from podreduce.schedule.world import (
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
