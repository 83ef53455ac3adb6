"""Backups that share a task's calls, in jobs that run one attempt at a time.

The backup runs first, as if the task's own attempt had claimed its first records and then paused.
"""

import uuid
from contextlib import contextmanager
from itertools import chain
from unittest import mock

from msgspec.structs import replace

from podreduce.spec.protocol import FIRST_SHARING_ATTEMPT
from podreduce.worker.records import journals
from podreduce.worker.sharing import backup, claims, owner
from tests.support.journals import journalling_every_call


@contextmanager
def sharing_every_task():
    """However fast its function is. A claim that is not finished lapses at once."""
    with (
        journalling_every_call(),
        mock.patch.object(backup, "_LINGERING_BLOCKS", 0),
        mock.patch.object(claims.Pace, "of", lambda _: claims.Pace(0.002, 0.001)),
        mock.patch.object(owner.Owner, "_is_worth_more_attempts", lambda _: True),
    ):
        yield


def run_backup(execute, assignment, function=1, owned=2):
    """`execute(assignment, uid)` runs it. The owner holds the first records of that function."""
    read, held = claims.read_claims, claims.Claim(function, 0, owned, 1, 0, 1, "", "owner")

    def with_the_owners(*arguments):
        return chain([held], read(*arguments))

    fields = {"attempt": FIRST_SHARING_ATTEMPT, "backup": True, "is_sharing": True}
    with (
        mock.patch.object(claims, "read_claims", with_the_owners),
        mock.patch.object(journals, "read_claims", with_the_owners),
    ):
        return execute(replace(assignment, may_offer=False, **fields), uuid.uuid4().hex)
