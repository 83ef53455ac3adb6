"""Keeping one bad node from failing or hanging a job.

The checkpoint lists the latest nodes on which an attempt broke or never started, and new pods
prefer other nodes. A success takes its node off the list. A pod that has a node but does not start
there in time is replaced.
"""

from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Attempt, State

_MOST_AVOIDED = 10
_ERROR_SECONDS = 30  # for a pod whose image or volume gives an error
_QUIET_SECONDS = 120  # for a pod that gives none, since a large image may still be downloading
_MOST_DOUBLINGS = 3


def avoid(job: JobState, attempt: Attempt) -> None:
    if attempt.node:
        others = [node for node in job.checkpoint.avoided_nodes if node != attempt.node]
        job.checkpoint.avoided_nodes = [*others, attempt.node][-_MOST_AVOIDED:]


def note_success(job: JobState, attempt: Attempt) -> None:
    if attempt.node in (avoided := job.checkpoint.avoided_nodes):
        job.checkpoint.avoided_nodes = [node for node in avoided if node != attempt.node]


def give_up_avoiding(job: JobState) -> set[str]:
    """Forgets the avoided nodes if a pod that avoids some cannot be scheduled.

    Returns the UIDs of those pods, to be created again. Karpenter before 1.5 adds no node for a pod
    with such a preference. Dropping it costs nothing: when no node has room, a pod takes the first
    that has, whatever it prefers.
    """
    waiting = {
        attempt.uid
        for attempt in job.live_attempts()
        if attempt.avoids_nodes and attempt.obstacle and attempt.obstacle.needs_a_node
    }
    if waiting:
        job.checkpoint.avoided_nodes = []
    return waiting


def replacements_due(job: JobState) -> list[tuple[float, Attempt]]:
    """When each pod that has a node, but has not started there, is to be replaced."""
    return [
        (attempt.placed_at + _allowed_seconds(job, attempt), attempt)
        for attempt in job.live_attempts()
        if attempt.state is State.WAITING and attempt.placed_at is not None
    ]


def _allowed_seconds(job: JobState, attempt: Attempt) -> float:
    seconds = _ERROR_SECONDS if attempt.obstacle else _QUIET_SECONDS
    # Another node must get its chance before the job's deadline. If no node will do, each new
    # pod waits longer than the last.
    first = min(seconds, job.spec.start_deadline_seconds / 3) if attempt.obstacle else seconds
    return first * 2.0 ** min(attempt.number - job.first_attempt, _MOST_DOUBLINGS)
