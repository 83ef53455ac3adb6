"""`podreduce resume`."""

from typing import Annotated

from typer import Argument

from podreduce.cli import flags, wording
from podreduce.cli.outcome import cluster_address, follow
from podreduce.cli.request import limit_fields
from podreduce.cli.terminal import say, show
from podreduce.errors import JobError
from podreduce.spec.job import check_changes


def resume(
    name: Annotated[str, Argument(metavar="NAME", help="A job on the cluster.")],
    parallelism: flags.Parallelism = None,
    memory: flags.Memory = None,
    max_attempts: flags.MaxAttempts = None,
    skip_bad_records: flags.SkipBadRecords = None,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
    wait: flags.Wait = False,
    as_json: flags.Json = False,
) -> None:
    """Let a failed or suspended job go on from its checkpoint.

    Finished tasks are kept.
    """
    from podreduce.client import Cluster, Handle

    changes = limit_fields(parallelism, memory, max_attempts, skip_bad_records)
    address = cluster_address(name, namespace, context)
    with Cluster(namespace, context) as cluster:
        handle = Handle(cluster, cluster.job(name))
        if handle.job.deleting:
            raise JobError("WrongCall", f"The job {name} is being deleted")
        if handle.job.status.phase == "Succeeded":
            say(f"The job {name} has already succeeded")
        else:
            check_changes(changes)
            handle.resume(changes)
            say(f"Resumed the job {name}")
        if wait:
            follow(handle, address, as_json)
        elif as_json:
            show(wording.as_json(name, handle.job.output, handle.job.status))
