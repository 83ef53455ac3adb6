"""Loading a job's steps from the code in an attempt's folder."""

from pathlib import Path

from podreduce.errors import JobError
from podreduce.job.packaging.loading import load_steps
from podreduce.job.step import Step
from podreduce.job.streaming import Streaming
from podreduce.job.until import steps_until
from podreduce.workdir.plan import FrozenCode
from podreduce.worker import explain


def load_job(code: FrozenCode, folder: Path) -> tuple[Step, ...]:
    if code.entry:
        return steps_until(load_steps(code.entry, folder), code.until)
    assert code.streaming
    return (Step(map=Streaming(code.streaming), outputs=("",)),)


def load_or_refuse(code: FrozenCode, folder: Path) -> tuple[Step, ...]:
    """For the plan, where code that does not load fails the job at once and is not retried."""
    try:
        return load_job(code, folder)
    except (JobError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        cause = explain.exception(error, folder)
        if isinstance(error, ModuleNotFoundError):
            cause += ". Put the module beside the job's file, or add it to requirements"
        raise JobError("CodeError", f"The job's code does not load: {cause}") from error
