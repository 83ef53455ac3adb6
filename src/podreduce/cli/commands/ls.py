"""`podreduce ls`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Argument, Option

from podreduce.cli import flags
from podreduce.cli.targets import open_target
from podreduce.client.cluster.stores import open_store
from podreduce.client.display.terminal import show
from podreduce.client.views import units
from podreduce.common.urls import cannot_be_a_name, location
from podreduce.errors import JobError
from podreduce.spec.data import Storage
from podreduce.storage import Store


def ls(
    target: Annotated[
        str | None,
        Argument(
            metavar="[NAME|PATH]",
            help="A folder, or a job for its output. Without it, the cluster's bucket.",
        ),
    ] = None,
    recursive: Annotated[
        bool, Option("--recursive", "-r", help="List every file below it.")
    ] = False,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """List a folder, also in the cluster's own store."""
    with _open_folder(target, namespace, context) as (store, folder):
        files, folders = (list(store.list(folder)), []) if recursive else store.list_level(folder)
        files = files or list(filter(None, [None if folders else store.stat(folder)]))
    if target and not (files or folders):
        raise JobError("NotFound", f"There is nothing in {folder}")
    rows = [(f"{url}/", "") for url in folders] + [(f.url, units.size(f.size)) for f in files]
    for url, size in sorted(rows):
        show(f"{size:>8}  {url}")


@contextmanager
def _open_folder(
    target: str | None, namespace: str | None, context: str | None
) -> Iterator[tuple[Store, str]]:
    if target is None:
        from podreduce.client.cluster.connection import Cluster

        secret = Storage().secret_name
        with Cluster(namespace, context) as cluster:
            if not (bucket := cluster.bucket_of(secret)):
                raise JobError(
                    "WrongCall", f"The Secret {secret} names no bucket, so name a folder"
                )
            yield cluster.store_of(secret), f"s3://{bucket}"
    elif cannot_be_a_name(target):
        with open_store(location(target), namespace, context) as store:
            yield store, location(target)
    else:
        with open_target(target, namespace, context) as job:
            yield job.store, job.output
