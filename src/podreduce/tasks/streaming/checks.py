"""What the plan can find wrong with a streaming job."""

from pathlib import Path

from podreduce.errors import JobError
from podreduce.tasks.order import Order
from podreduce.tasks.streaming.command import Command
from podreduce.tasks.streaming.settings import parse_settings

_NO_REDUCER = "NONE"  # Hadoop's way to ask for a map-only job


def checked_reducers(order: Order, folder: Path) -> int | None:
    """R, if the job says."""
    streaming = order.code.streaming
    assert streaming is not None
    formats = {given.format or "lines" for given in order.inputs} | {order.output.format}
    if others := formats - {"lines", "text"}:
        raise JobError(
            "InvalidSpec", f"Streaming programs read and write lines, not {others.pop()}."
        )
    settings = parse_settings(streaming.options)
    reducers = settings.reducers if order.reducers is None else order.reducers
    if streaming.reducer == _NO_REDUCER:
        reducers = 0
    for role in ("mapper",) if reducers == 0 else ("mapper", "combiner", "reducer"):
        if text := getattr(streaming, role):
            Command(role, text, folder, settings.fails_on_exit_status)
    return reducers
