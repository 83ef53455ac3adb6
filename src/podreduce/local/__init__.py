"""Running a job on this machine: the same scheduler and tasks, with processes for pods."""

from podreduce.local.paths import resolve
from podreduce.local.runner import run

__all__ = ["resolve", "run"]
