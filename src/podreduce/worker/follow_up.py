"""Running a small stage's seal or commit in the pod of its last task (`scheduler/follow_ups.py`).

It runs in a process of its own, which has never loaded the user's code. It can only save time: if
anything goes wrong, the task reports its own success, and the follow-up gets a pod of its own.
"""

from collections.abc import Callable

from msgspec.structs import replace

from podreduce.errors import JobError
from podreduce.spec.protocol import Assignment, Report, follow_up_uid
from podreduce.storage import Store, StoreError
from podreduce.workdir.layout import Scratch


def with_follow_up(
    assignment: Assignment,
    uid: str,
    report: Report,
    store: Store,
    run: Callable[[Assignment, str], Report],
) -> Report:
    """The report of the follow-up if this attempt is to run it, and else its own `report`."""
    follow_up = assignment.follow_up
    if report.failure or not (follow_up and _is_the_last(assignment, uid, store)):
        return report
    later = run(follow_up, follow_up_uid(uid))
    return report if later.failure else replace(later, follow_up=follow_up.digest)


def _is_the_last(assignment: Assignment, uid: str, store: Store) -> bool:
    """Each task leaves an empty file, since the receipts of a stage's branches lie apart.

    Two may find all of them. Each then leaves a claim, and gives way if it sees another.
    """
    folder = Scratch(assignment.scratch).follow_up(assignment.manifest)
    try:
        store.put(f"{folder}/finished/{assignment.index}", b"")
        if len(list(store.list(f"{folder}/finished"))) < assignment.tasks:
            return False
        store.put(f"{folder}/claims/{uid}", b"")
        return len(list(store.list(f"{folder}/claims"))) == 1
    except (StoreError, JobError):
        return False
