"""`podreduce get`."""

import posixpath
from typing import Annotated

from typer import Argument, Option

from podreduce.cli import flags
from podreduce.cli.outputs import open_output
from podreduce.client.display.terminal import say
from podreduce.client.views import units
from podreduce.common.urls import is_remote, location
from podreduce.errors import JobError
from podreduce.io.outputs.download import copy_outputs
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Router, Store


def get(
    target: flags.OutputOrPart,
    folder: Annotated[str, Argument(metavar="DIR", help="A folder on this machine.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier job's output.")
    ] = False,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Download a job's output as it is."""
    if is_remote(local := location(folder)):
        raise JobError("WrongCall", f"{folder} is not a folder on this machine")
    with open_output(target, namespace, context) as (store, url, is_file):
        if is_file:
            _copy_file(store, url, f"{local}/{posixpath.basename(url)}", overwrite)
            say(f"Downloaded 1 file to {folder}")
            return
        summary = copy_outputs(store, {"": url}, {"": OutputSpec(local, "text", None, overwrite)})
    say(f"Downloaded {units.counted(len(summary.parts), 'part')} to {folder}")
    for name, path in summary.outputs.items():
        say(f"The output {name} is not among them. It is in {path}")


def _copy_file(store: Store, source: str, path: str, overwrite: bool) -> None:
    if Router().stat(path) and not overwrite:
        raise JobError("OutputExists", f"{path} already exists. Replace it with --overwrite.")
    with Router().create(path) as out:
        for chunk in store.stream(source):
            out.write(chunk)
