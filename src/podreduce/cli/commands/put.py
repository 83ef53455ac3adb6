"""`podreduce put`."""

import os
import posixpath
from typing import Annotated

from typer import Argument, Option

from podreduce.cli import flags
from podreduce.client.cluster.stores import open_store
from podreduce.client.cluster.uploading import Uploader
from podreduce.client.display.terminal import say
from podreduce.client.views import units
from podreduce.common.urls import in_utf8, is_remote, location
from podreduce.errors import JobError
from podreduce.io.inputs.listing import list_files, root_of
from podreduce.spec.names import SUCCESS
from podreduce.storage import Entry, Router, Store


def put(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A file, folder or glob on this machine.")
    ],
    target: Annotated[
        str, Argument(metavar="PATH", help="The file or folder that it becomes, as s3://...")
    ],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Upload files, also to the cluster's own store.

    A single file keeps its name if PATH is a folder or ends in /. Hidden files are left out.
    """
    local, path, url = Router(), location(source), location(target)
    if is_remote(path) or not is_remote(url):
        raise JobError("WrongCall", "put takes files on this machine, and then an s3:// path")
    with open_store(url, namespace, context) as store:
        there = {entry.url for entry in store.list(url)}
        is_folder = target.endswith("/") or url.count("/") == 2 or bool(there)
        copies = _copies(local, path, url, is_folder)
        _require_free(store, url, copies, there, overwrite)
        # `_SUCCESS` goes last, so that an interrupted upload does not look like a whole output.
        marks = {to: copies[to] for to in copies if posixpath.basename(to) == SUCCESS}
        uploader = Uploader(local, store)
        uploader.send({to: entry for to, entry in copies.items() if to not in marks})
        uploader.send(marks)
    size = units.size(sum(entry.size for entry in copies.values()))
    say(f"Uploaded {units.counted(len(copies), 'file')}, {size}, to {url}")


def _copies(local: Store, path: str, url: str, is_folder: bool) -> dict[str, Entry]:
    if entry := local.stat(path):
        return {f"{url}/{in_utf8(os.path.basename(path))}" if is_folder else url: entry}
    is_output = local.stat(f"{path}/{SUCCESS}")  # whose files may have any names
    entries = local.list(path) if is_output else list_files(local, path, _is_hidden)
    root = root_of(path).rstrip("/")
    return {url + in_utf8(entry.url.removeprefix(root)): entry for entry in entries}


def _is_hidden(name: str, is_folder: bool) -> bool:
    """Hidden files are not uploaded, since they may hold secrets."""
    return name.startswith(".") or name in ("__pycache__", "_podreduce")


def _require_free(
    store: Store, url: str, copies: dict[str, Entry], there: set[str], overwrite: bool
) -> None:
    for folder in {posixpath.dirname(to) for to in copies} | {url}:
        mark = f"{folder}/{SUCCESS}"
        if mark in there or (url in copies and store.stat(mark)):
            raise JobError(
                "OutputExists",
                f"{folder} holds a job's output. Put the files elsewhere, or remove it first.",
            )
    if store.stat(url):
        if url not in copies:
            raise JobError("OutputExists", f"{url} is a file, so it cannot be a folder.")
        there = {url}
    if not overwrite and (taken := there & copies.keys()):
        raise JobError("OutputExists", f"{min(taken)} already exists. Replace it with --overwrite.")
