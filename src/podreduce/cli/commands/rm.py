"""`podreduce rm`."""

import posixpath
from typing import Annotated

from typer import Argument, Option

from podreduce.cli import flags
from podreduce.client.cluster.stores import open_store
from podreduce.client.display.terminal import confirm, say
from podreduce.client.views import units
from podreduce.common.urls import is_s3, location
from podreduce.errors import JobError
from podreduce.spec.names import SUCCESS


def rm(
    target: Annotated[str, Argument(metavar="PATH", help="A file or folder, as s3://...")],
    recursive: Annotated[
        bool, Option("--recursive", "-r", help="Remove a folder with all that is in it.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Remove a file or a folder, also from the cluster's own store."""
    if not is_s3(url := location(target)):
        raise JobError(
            "WrongCall",
            f"{target} is not an s3:// path. Use rm for a local file, or podreduce delete for a "
            "job.",
        )
    names = url.split("/")[3:]
    if not names or {"", ".", ".."} & set(names):  # some stores would take it for a folder above
        raise JobError("WrongCall", "Name a file or a folder in the bucket, without //, . or ..")
    with open_store(url, namespace, context) as store:
        file, below = None if target.endswith("/") else store.stat(url), list(store.list(url))
        if below and not (recursive or file):
            raise JobError("WrongCall", f"{url} is a folder. Remove all that is in it with -r.")
        if not (entries := [*filter(None, [file]), *(below if recursive else [])]):
            raise JobError("NotFound", f"There is nothing at {url}")
        size = units.size(sum(entry.size for entry in entries))
        what = f"{units.counted(len(entries), 'file')}, {size}, at {url}"
        if not (yes or confirm(f"Remove {what}?")):
            raise JobError("WrongCall", "Nothing was removed. Answer y, or give --yes.")
        # `_SUCCESS` goes first, so that an interrupted removal leaves no seemingly whole output.
        urls = [entry.url for entry in entries]
        store.delete([each for each in urls if posixpath.basename(each) == SUCCESS])
        store.delete(urls)
    say(f"Removed {what}")
