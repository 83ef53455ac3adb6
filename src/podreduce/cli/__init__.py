"""The `podreduce` command."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from podreduce.cli.commands import (
    cat,
    dashboard,
    debug,
    doctor,
    explain,
    get,
    logs,
    ls,
    put,
    resume,
    retype,
    rm,
    run,
    status,
    submit,
)
from podreduce.cli.flags import JobCommand
from podreduce.client.display.terminal import ExitStatus, complain
from podreduce.errors import JobError
from podreduce.storage import StoreError, Unavailable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 success, 1 the job failed, 2 wrong call, 3 outcome unknown.",
)
app.command(cls=JobCommand)(run.run)
app.command(cls=JobCommand)(submit.submit)
app.command(cls=JobCommand)(explain.explain)
app.command()(status.status)
app.command()(logs.logs)
app.command()(cat.cat)
app.command()(get.get)
app.command()(put.put)
app.command()(ls.ls)
app.command()(rm.rm)
app.command()(debug.debug)
app.command()(resume.resume)
app.command()(retype.retype)
app.command()(dashboard.dashboard)
app.command()(doctor.doctor)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("podreduce", version("podreduce"))
        raise typer.Exit


@app.callback()
def _podreduce(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """MapReduce for Python: on this machine, or as pods on Kubernetes."""


def main() -> None:
    is_plugin = Path(sys.argv[0]).name == "kubectl-mr"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to clean up, as after Ctrl-C
    try:
        app(prog_name="kubectl mr" if is_plugin else "podreduce")
    except (JobError, StoreError, OSError) as error:
        complain(str(error))
        sys.exit(ExitStatus.UNKNOWN if isinstance(error, Unavailable) else ExitStatus.WRONG_CALL)
