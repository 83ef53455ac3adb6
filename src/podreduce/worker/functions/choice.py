"""What a map or reduce task runs: Python functions, or streaming programs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from podreduce.errors import JobError
from podreduce.io.formats.records import Batch, Source
from podreduce.job.packaging.loading import load_steps
from podreduce.job.step import Pair, Step
from podreduce.shuffle import Collector, Merger
from podreduce.spec.entry_point import EntryPoint
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.plan import Action
from podreduce.worker import explain
from podreduce.worker.context import Context
from podreduce.worker.functions.position import MapPosition
from podreduce.worker.functions.python import PythonProgram
from podreduce.worker.functions.skipping import Skipper


class Program(Protocol):
    sorts_values: bool

    @property
    def records_mapped(self) -> int: ...

    def map_only(self, batches: Iterable[Batch], source: Source | None) -> Iterable[Pair]: ...

    def collect(self, batches: Iterable[Batch], source: Source | None) -> Collector: ...

    def reduce(self, merger: Merger, partition: int) -> Iterator[Pair]: ...


def program_for(
    context: Context,
    manifest: Manifest,
    steps: Sequence[Step],
    action: Action,
    skipper: Skipper,
    around: MapPosition,
) -> Program:
    if manifest.plan.code.streaming and not steps[action.step].rows_per_file:
        from podreduce.worker.functions.streaming.program import StreamingProgram

        return StreamingProgram(context, manifest, around.position)
    return PythonProgram(context, manifest, steps[action.step], action, skipper, around)


def load_python_steps(context: Context, entry: EntryPoint) -> tuple[Step, ...]:
    """Loads the steps for the plan, where code that does not load fails the job at once."""
    try:
        return load_steps(entry, context.code_folder)
    except (JobError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        cause = explain.exception(error, context.code_folder)
        if isinstance(error, ModuleNotFoundError):
            cause += ". Put the module beside the job's file, or add it to requirements"
        raise JobError("CodeError", f"The job's code does not load: {cause}") from error
