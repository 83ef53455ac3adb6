"""`podreduce doctor`."""

import sys
from collections.abc import Iterable
from typing import Annotated

from typer import Argument, Option

from podreduce.cli import flags
from podreduce.cli.doctor.checks import CheckResult
from podreduce.cli.doctor.store import check_store
from podreduce.client.display.terminal import ExitStatus, show
from podreduce.common.urls import is_remote, location
from podreduce.errors import JobError
from podreduce.spec.data import Storage
from podreduce.storage import Router

_RETRY_TIMEOUT = 5


def doctor(
    folder: Annotated[
        str | None,
        Argument(metavar="[FOLDER]", help="Check only this folder, with your own AWS settings."),
    ] = None,
    queue: Annotated[
        str | None, Option(metavar="NAME", help="The Kueue queue for the test job.")
    ] = None,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Check a cluster and its store before the first job.

    With a folder and -n, the cluster's checks use that folder.
    """
    folder = folder and location(folder)
    if folder and not (namespace or context):
        all_passed = _report(check_store(Router(retry_timeout=_RETRY_TIMEOUT), folder))
    else:
        all_passed = _check_the_cluster(folder, queue, namespace, context)
    sys.exit(ExitStatus.SUCCESS if all_passed else ExitStatus.JOB_FAILED)


def _check_the_cluster(
    folder: str | None, queue: str | None, namespace: str | None, context: str | None
) -> bool:
    from podreduce.cli.doctor.cluster import check_a_job, check_access
    from podreduce.client.cluster.connection import Cluster

    secret = Storage().secret_name
    with Cluster(namespace, context, _RETRY_TIMEOUT) as cluster:
        if not _report(check_access(cluster)):
            return False
        bucket = cluster.bucket_of(secret)
        if not (folder := folder or (bucket and f"s3://{bucket}/_podreduce")) or not is_remote(
            folder
        ):
            raise JobError(
                "WrongCall", "Name an s3:// folder, or set PODREDUCE_BUCKET in the storage Secret."
            )
        return _report(check_store(cluster.store_of(secret), folder)) & _report(
            check_a_job(cluster, folder, queue)
        )


def _report(results: Iterable[CheckResult]) -> bool:
    all_passed = True
    for subject, problem, fix in results:
        show(f"FAIL  {subject}: {problem}\n      {fix}" if problem else f"ok    {subject}")
        all_passed &= not problem
    return all_passed
