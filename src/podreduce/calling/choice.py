"""What a map or reduce task runs: Python functions, or streaming programs."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from podreduce.calling.python import PythonProgram
from podreduce.calling.skipping import Skipper
from podreduce.errors import JobError
from podreduce.formats.records import Batch, Source
from podreduce.model.step import Pair, Step
from podreduce.programs import code
from podreduce.programs.loading import load_steps
from podreduce.shuffle import Collector, Merger
from podreduce.spec.entry_point import EntryPoint
from podreduce.workdir.manifest import Manifest
from podreduce.worker import explain
from podreduce.worker.context import Context


class Program(Protocol):
    sorts_values: bool
    schema: Any
    next_step: Step | None

    @property
    def records_mapped(self) -> int: ...

    def map_only(self, batches: Iterable[Batch], source: Source | None) -> Iterable[Pair]: ...

    def collect(self, batches: Iterable[Batch], source: Source | None) -> Collector: ...

    def reduce(self, merger: Merger) -> Iterator[Pair]: ...


def load_program(context: Context, manifest: Manifest, skipper: Skipper) -> Program:
    plan = manifest.plan
    code.thaw(context, plan.uid)
    code.activate(context)
    if plan.entry is None:
        from podreduce.calling.streaming.program import StreamingProgram

        return StreamingProgram(context, plan)
    return PythonProgram(context, manifest, load_steps(plan.entry, context.code_folder), skipper)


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
