"""Letting the last task of a small stage run the seal or the commit, which saves a pod's start.

Each task of such a stage gets the assignment of that follow-up with its own. The one that ends
last runs it, and reports what the follow-up reports (`worker/follow_up.py`). If none
does, or the follow-up fails, the stage ends as a large one does: with a pod for its seal or commit.
"""

from dataclasses import replace

from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Attempt
from podreduce.spec.protocol import follow_up_uid

_MOST_TASKS = 64


def is_allowed(job: JobState) -> bool:
    return (
        job.world.defaults.follow_ups
        and job.stage.is_work
        and job.stage.tasks <= _MOST_TASKS
        # In a later epoch, an old receipt may point to output that is known to be damaged.
        and job.checkpoint.epoch == 0
        # The cache compares files and variables, which a task's own code may have changed.
        and job.spec.cache is None
        and (job.next_stage.kind == "seal" or _may_commit_unseen(job))
    )


def _may_commit_unseen(job: JobState) -> bool:
    """The master may suspend or fail a job whose commit it does not know of.

    So that commit must replace nothing, and be brief. The format `files` copies the whole output.
    """
    outputs = job.spec.outputs.values()
    is_risky = any(o.overwrite or o.overwrite_partitions or o.format == "files" for o in outputs)
    return not (is_risky or job.spec.active_deadline_seconds)


def finished(job: JobState) -> Attempt | None:
    """The follow-up that a task of this stage has run, as if it were an attempt of its own.

    It has found a receipt of every task, even if some of their pods have not yet ended.
    """
    for host in job.current_attempts() if job.stage.is_work else ():
        if host.succeeded and host.report.follow_up:
            uid, stage = follow_up_uid(host.uid), job.next_stage
            return replace(host, uid=uid, kind=stage.kind, stage=stage.number, index=0, number=0)
    return None
