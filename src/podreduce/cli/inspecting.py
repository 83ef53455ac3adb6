"""The commands that look at a job: status, logs, cat, debug and dashboard.

What they need is imported where it is used, so that `run` starts quickly.
"""

from typing import Annotated

from typer import Argument, Option

from podreduce.cli import flags
from podreduce.cli.terminal import say, show

_HELP = "A job on the cluster, or a local run's output folder."
Target = Annotated[str, Argument(metavar="NAME|PATH", help=_HELP)]
Task = Annotated[
    str | None, Option("--task", metavar="TASK", help="Such as plan, map-3 or reduce-0.")
]
AttemptNumber = Annotated[int | None, Option(metavar="N", help="Of that task, counted from 0.")]


def status(
    target: Target,
    watch: Annotated[
        bool, Option("--watch", "-w", help="Follow the job to its end, and exit as it did.")
    ] = False,
    as_json: flags.Json = False,
    namespace: flags.Namespace = None,
    context: flags.Context = None,
) -> None:
    """Show a job's progress, counters and latest failures."""
    from podreduce.cli.standing import show_status, watch_status
    from podreduce.cli.targets import open_target

    with open_target(target, namespace, context) as job:
        (watch_status if watch else show_status)(job, as_json)


def logs(
    target: Target,
    task: Task = None,
    attempt: AttemptNumber = None,
    failed: Annotated[
        bool, Option("--failed", help="Only the latest attempt that failed.")
    ] = False,
    namespace: flags.Namespace = None,
    context: flags.Context = None,
) -> None:
    """Show what a job's attempts printed."""
    from podreduce.cli.attempts import show_logs
    from podreduce.cli.targets import open_target

    with open_target(target, namespace, context) as job:
        show_logs(job, task, attempt, failed)


def cat(
    target: Annotated[
        str, Argument(metavar="NAME|PATH", help="A job on the cluster, an output folder or a part.")
    ],
    namespace: flags.Namespace = None,
    context: flags.Context = None,
) -> None:
    """Print a job's output as text."""
    from podreduce.cli.printing import print_output

    print_output(target, namespace, context)


def debug(
    target: Target,
    task: Task = None,
    attempt: AttemptNumber = None,
    namespace: flags.Namespace = None,
    context: flags.Context = None,
) -> None:
    """Run the failed task here, and open pdb where it fails.

    The job's code runs as you, so debug only jobs that you trust.
    """
    from podreduce.cli.attempts import replay
    from podreduce.cli.targets import open_target

    with open_target(target, namespace, context) as job:
        replay(job, task, attempt)


def dashboard(
    target: Annotated[str | None, Argument(metavar="NAME|PATH", help=_HELP)] = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="On loopback. 0 takes a free one.")
    ] = 0,
    namespace: flags.Namespace = None,
    context: flags.Context = None,
) -> None:
    """Serve a status page for one job, or for all in the namespace."""
    from podreduce.dashboard import serve

    def announce(url: str) -> None:
        show(url)
        say("Open that page in a browser. Ctrl-C stops serving it.")

    serve(target, namespace=namespace, context=context, port=port, on_ready=announce)
