"""`podreduce retype`."""

from typing import Annotated

from typer import Argument

from podreduce.cli import flags
from podreduce.client.cluster.stores import open_store
from podreduce.client.display.terminal import say
from podreduce.client.views import units
from podreduce.common.urls import location
from podreduce.errors import JobError
from podreduce.io.formats.arrow.type_names import parse_type
from podreduce.io.outputs import retyping


def retype(
    folder: Annotated[str, Argument(metavar="PATH", help="A job's Parquet output.")],
    words: Annotated[
        list[str],
        Argument(metavar="COLUMN TYPE...", help="A column and its new type, such as price double."),
    ],
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Rewrite a Parquet table so that a column has another type in every part."""
    if len(words) % 2:
        raise JobError("WrongCall", f"The column {words[-1]!r} needs a type after it")
    try:
        types = dict(zip(words[::2], map(parse_type, words[1::2]), strict=True))
    except ValueError as error:
        raise JobError("WrongCall", str(error)) from None
    with open_store(url := location(folder), namespace, context) as store:
        rewritten = retyping.retype(store, url, types)
    say(f"Rewrote {units.counted(rewritten, 'part')} of {folder}")
