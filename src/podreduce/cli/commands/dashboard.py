"""`podreduce dashboard`."""

from typing import Annotated

from typer import Argument, Option

from podreduce.cli import flags
from podreduce.client.display.terminal import say, show


def dashboard(
    target: Annotated[
        str | None, Argument(metavar="NAME|PATH", help=flags.NAME_OR_PATH_HELP)
    ] = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The loopback port. 0 takes a free one.")
    ] = 0,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Serve a status page for one job, or for all in the namespace."""
    from podreduce.cli.dashboard import serve

    def announce(url: str) -> None:
        show(url)
        say("Open that page in a browser. Ctrl-C stops serving it.")

    serve(target, namespace=namespace, context=context, port=port, on_ready=announce)
