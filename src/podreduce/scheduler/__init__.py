"""The master's decisions: which attempts to start and stop, and when a job has ended.

`schedule(spec, status, world, now)` is a pure function. It takes the job's stored status and the
attempts that exist now, and returns a new status with the attempts to start and to stop. The
operator calls it with pods, and a local run with processes. All that it must remember is in
`status.checkpoint`, so a new master continues where the last one stopped.

A job runs one *stage* at a time. The *plan* loads the code and chooses the first stage of maps,
merges or reduces. A *seal* follows each such stage: it picks one successful attempt for each task,
and chooses the next stage. The *commit* publishes the last stage's output, and the *cleanup*
deletes the working data. An *attempt* is one run of a task. Each attempt writes under names of its
own, so it is safe to run a task twice, even at the same time.

How a retry works:

1. An attempt ends with a report, which `worker/ending.py` makes and `podreduce/tasks.py` writes. If
   its pod died without one, `kube/pods.py` infers the failure from the pod's status, and if the pod
   has vanished, the operator's `PodCache.note_gone` does. `outcomes.py` records each attempt once.
2. `failures.py` treats the failure by its class. An exception or a crash counts against
   `maxAttempts`, and the task waits out an exponential backoff. A lost pod does not count. An
   attempt that ran out of memory is retried with twice as much. A fatal error fails the job.
3. The result is the task's `RetryState` in the checkpoint: the next attempt's number, the failures
   so far, the end of the backoff, and the memory.
4. `launches.py` starts an attempt for each unfinished task that has none and is not in backoff, up
   to `parallelism`. `nodes.py` keeps it away from nodes that may have caused the failure.
5. If the attempt found that an earlier task's output is lost, a retry would not help. The job
   *rewinds*: that task runs again, and so does whatever has read its output. A reducer raises
   `OutputLost`, which is Spark's FetchFailed, in `worker/records/partitions.py`. `failures.py` then
   starts a plan, which follows `planner/replanning.py` and `planner/lineage.py`.
6. A rewind or a resume starts a new *epoch*. Each attempt carries the epoch that started it, and
   those of earlier epochs are stopped and ignored, so a late report cannot mark a task as done.

A task that is only slow gets a second attempt, a *backup*, from `backups.py`. The first success
finishes the task, and `stops.py` stops the other. If both succeed, the seal may pick either output.
A task with many slow calls left gets backups that each take some of them, from `sharing.py`.

To read the code, start with `master.py`, which calls the policies in order. `world.py` has the
types that go in and out, and `state.py` the working copy that the policies change.
"""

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
