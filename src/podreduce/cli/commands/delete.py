"""`podreduce delete`."""

from typing import Annotated

from typer import Argument, Option

from podreduce.cli import flags
from podreduce.client.display.terminal import say
from podreduce.common.concurrency import overlapped
from podreduce.common.urls import cannot_be_a_name
from podreduce.errors import JobError
from podreduce.scheduler.state import ABANDONED


def delete(
    jobs: Annotated[list[str], Argument(metavar="NAME...", help="Jobs on the cluster.")],
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
    wait: Annotated[
        bool, Option("--wait/--no-wait", help="Wait until the working data is gone.")
    ] = True,
) -> None:
    """Delete jobs from the cluster, with their pods and their working data.

    Their outputs stay. `podreduce rm` removes those.
    """
    from podreduce.client.cluster.connection import Cluster

    if path := next(filter(cannot_be_a_name, jobs), None):
        raise JobError("WrongCall", f"{path} is a path, and not a job's name. Use rm for files.")
    with Cluster(namespace, context) as cluster:
        found = [cluster.job(name) for name in jobs]  # first, so that a typo deletes nothing
        for job in found:
            cluster.delete(job)
            if not wait:
                say(f"Deleting the job {job.name}")
        # All are watched at once, since a job's last warning goes with it.
        for last_seen in overlapped(cluster.await_deletion, found if wait else []):
            say(f"Deleted the job {last_seen.name}")
            for warning in last_seen.status.warnings:
                if warning.startswith(ABANDONED):
                    say(warning)
