"""`podreduce cat`."""

from podreduce.cli import flags
from podreduce.cli.outputs import open_output
from podreduce.client.display.terminal import show_data
from podreduce.io.outputs.reading import part_as_text, result_as_text
from podreduce.io.outputs.success import read_result


def cat(
    target: flags.OutputOrPart, namespace: flags.Namespace = None, context: flags.KubeContext = None
) -> None:
    """Print a job's output as text."""
    with open_output(target, namespace, context) as (store, url, is_file):
        show_data(
            part_as_text(store, url) if is_file else result_as_text(store, read_result(store, url))
        )
