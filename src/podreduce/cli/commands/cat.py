"""`podreduce cat`."""

from typing import Annotated

from typer import Option

from podreduce.cli import flags
from podreduce.cli.outputs import open_output
from podreduce.cli.targets import open_target
from podreduce.client.display.terminal import say, show_data
from podreduce.io.outputs.reading import pairs_as_text, part_as_text, result_as_text
from podreduce.io.outputs.success import read_result


def cat(
    target: flags.OutputOrPart,
    partial: Annotated[
        bool, Option("--partial", help="Of a running or failed job: what it has given so far.")
    ] = False,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Print a job's output as text."""
    if partial:
        from podreduce.cli.partial import partial_pairs

        with open_target(target, namespace, context) as job:
            if job.status.phase != "Succeeded":
                state = "failed" if job.status.phase == "Failed" else "has not ended"
                say(f"This is not the output: {job.name} {state}. These are its pairs so far.")
                show_data(pairs_as_text(partial_pairs(job.store, job.view())))
                return
    with open_output(target, namespace, context) as (store, url, is_file):
        show_data(
            part_as_text(store, url) if is_file else result_as_text(store, read_result(store, url))
        )
