"""What the plan can find wrong with a streaming job."""

from pathlib import Path

from podreduce.errors import JobError, LimitExceeded
from podreduce.job.step import Step
from podreduce.job.streaming import Streaming
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.task_spec import StreamingSpec, TaskSpec
from podreduce.worker.functions.streaming.command import Command
from podreduce.worker.functions.streaming.settings import parse_settings

_NO_REDUCER = "NONE"  # Hadoop's way to ask for a map-only job


def checked_step(streaming: StreamingSpec, spec: TaskSpec, folder: Path) -> Step:
    """The job's one step, with the number of reducers that its spec or its settings ask for."""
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
    if reducers and reducers > MAX_TASKS:
        raise LimitExceeded(f"A job has at most {MAX_TASKS:,} reducers, not {reducers:,}.")
    for role in ("mapper",) if reducers == 0 else ("mapper", "combiner", "reducer"):
        if text := getattr(streaming, role):
            Command(role, text, folder, settings.fails_on_exit_status)
    mapper = Streaming(streaming, shuffles=reducers != 0)
    return Step(map=mapper, reducers=reducers or None, outputs=("",))
