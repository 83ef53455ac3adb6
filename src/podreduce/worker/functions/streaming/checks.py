"""What the plan can find wrong with a streaming job."""

from pathlib import Path

from podreduce.errors import JobError
from podreduce.spec.task_spec import TaskSpec
from podreduce.worker.functions.streaming.command import Command
from podreduce.worker.functions.streaming.settings import parse_settings

_NO_REDUCER = "NONE"  # Hadoop's way to ask for a map-only job


def checked_reducers(spec: TaskSpec, folder: Path) -> int | None:
    """R, if the job says."""
    streaming = spec.code.streaming
    assert streaming is not None
    formats = {given.format or "lines" for given in spec.inputs} | {spec.output.format}
    if others := formats - {"lines", "text"}:
        raise JobError(
            "InvalidSpec", f"Streaming programs read and write lines, not {others.pop()}."
        )
    if spec.named_outputs:
        raise JobError("InvalidSpec", "Only a Python job can write to namedOutputs.")
    settings = parse_settings(streaming.options)
    reducers = settings.reducers if spec.reducers is None else spec.reducers
    if streaming.reducer == _NO_REDUCER:
        reducers = 0
    for role in ("mapper",) if reducers == 0 else ("mapper", "combiner", "reducer"):
        if text := getattr(streaming, role):
            Command(role, text, folder, settings.fails_on_exit_status)
    return reducers
