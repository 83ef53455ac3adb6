"""The `podreduce` command."""

import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from podreduce.cli.flags import JobCommand
from podreduce.client.display.terminal import ExitStatus, complain
from podreduce.errors import JobError
from podreduce.storage import StoreError, Unavailable

# Each is a function in the module of its name, in `commands/`.
_JOB_COMMANDS = ("run", "submit", "explain")
_COMMANDS = (
    *_JOB_COMMANDS,
    "status",
    "logs",
    "profile",
    "cat",
    "get",
    "put",
    "ls",
    "rm",
    "debug",
    "resume",
    "delete",
    "retype",
    "dashboard",
    "doctor",
)


def app_for(arguments: list[str]) -> typer.Typer:
    """If the arguments begin with a command, only that one is loaded, which is quicker."""
    app = typer.Typer(
        callback=_podreduce,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        epilog="Exit status: 0 success, 1 the job failed, 2 wrong call, 3 outcome unknown.",
    )
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        command = getattr(import_module(f"podreduce.cli.commands.{name}"), name)
        app.command(cls=JobCommand if name in _JOB_COMMANDS else None)(command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("podreduce", version("podreduce"))
        raise typer.Exit


def _podreduce(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """MapReduce for Python: on this machine, or as pods on Kubernetes."""


def main(app: typer.Typer | None = None) -> None:
    app = app or app_for(sys.argv[1:])
    is_plugin = Path(sys.argv[0]).name == "kubectl-mr"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to clean up, as after Ctrl-C
    try:
        app(prog_name="kubectl mr" if is_plugin else "podreduce")
    except (JobError, StoreError, OSError) as error:
        complain(str(error))
        sys.exit(ExitStatus.UNKNOWN if isinstance(error, Unavailable) else ExitStatus.WRONG_CALL)
