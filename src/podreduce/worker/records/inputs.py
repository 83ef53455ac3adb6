"""Reading a map task's shard of the job's inputs."""

from functools import partial

from msgspec.structs import replace

from podreduce.io.formats.file import File
from podreduce.io.formats.readers import READERS
from podreduce.io.formats.records import Source
from podreduce.io.inputs.reading import WholeRows, limited, read_shard
from podreduce.io.inputs.shards import Shard
from podreduce.job.step import Step
from podreduce.job.used_columns import used_columns
from podreduce.workdir.counters import FunctionCounters
from podreduce.worker.context import TaskContext
from podreduce.worker.functions.program import Records
from podreduce.worker.functions.skipping import Skipper
from podreduce.worker.records.position import RecordPosition
from podreduce.worker.sharing.estimates import RecordCount


def read_input(
    context: TaskContext,
    step: Step,
    source: Source,
    shard: Shard,
    counters: FunctionCounters,
    skipper: Skipper,
    count: RecordCount,
    position: RecordPosition,
) -> Records:
    """Rows get only the columns that the step's map uses, if its code shows which."""
    store, columns = context.workdir.store, None
    if READERS[source.format].has_columns and not (context.needs_whole_rows or step.read):
        columns = used_columns(step.mapper_for(source.name), step.value_columns)

    def on_file(file: File) -> None:
        position.open(file.piece.size, file.expected_records)
        if not source.limit:  # or most of those bytes are never read
            counters.add("input_bytes", file.piece.size)
            count.open_file(file.piece.size)

    count.input_bytes = position.size = shard.size
    position.limit = source.limit
    batches = read_shard(
        store,
        replace(source, used=columns),
        shard,
        skipper.on_bad_record,
        partial(counters.add, "blank_rows", 1),
        on_file,
    )
    limit = source.limit if source.format != "file" else None  # it counts what `read` gives
    whole_row = None if columns is None else WholeRows(store, source, shard).at
    return Records(count.counting(limited(batches, limit)), source, whole_row)
