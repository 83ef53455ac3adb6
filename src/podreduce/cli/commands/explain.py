"""`podreduce explain`."""

import contextlib
import sys
import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from podreduce.cli.flags import JobFlags, with_job_flags
from podreduce.cli.request import read_request
from podreduce.client.display.terminal import show
from podreduce.errors import JobError
from podreduce.spec.paths import resolve

if TYPE_CHECKING:
    from podreduce.job.step import Step
    from podreduce.spec.task_spec import TaskSpec


@with_job_flags
def explain(job: JobFlags) -> None:
    """Show a job's steps, what each reads, and which are fused.

    It takes the flags of `run`, and needs neither inputs nor an output. It loads the job's code
    here, and reads no input.
    """
    import msgspec

    from podreduce.planner.explain import explanation
    from podreduce.planner.settings import Settings
    from podreduce.spec.task_spec import TaskSpec

    with read_request(job, is_only_read=True) as request:
        spec = resolve(request.spec)
        for_tasks = msgspec.json.decode(spec.to_json(), type=TaskSpec)
        steps, outputs = _steps_of(for_tasks), for_tasks.outputs
        settings = Settings(1, spec.placements(), None, bool(spec.cache), spec.step_sizings())
        show("\n".join(explanation(steps, outputs, spec.reducers, settings)))


def _steps_of(spec: "TaskSpec") -> "Sequence[Step]":
    from podreduce.job.runtime import task_scope
    from podreduce.spec.protocol import Assignment
    from podreduce.worker.code import freezing
    from podreduce.worker.code.loading import load_or_refuse
    from podreduce.worker.context import open_workdir

    if spec.code.streaming:
        raise JobError("WrongCall", "A streaming job has one step: its mapper, and its reducer.")
    if spec.code.config_map:
        raise JobError("WrongCall", "code.configMap needs a cluster. Here, name the job's file.")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        assignment = Assignment(
            name="explain",
            job="explain",
            job_uid="",
            scratch=folder,
            kind="plan",
            stage=0,
            epoch=0,
            index=0,
            attempt=0,
            memory=0,
            parallelism=1,
            skip_bad_records=0,
            stall_seconds=0,
        )
        workdir = open_workdir(assignment, uuid.uuid4().hex, Path(folder).resolve())
        code = freezing.assemble(workdir, spec.code)
        freezing.activate(workdir)
        with task_scope(spec.params), contextlib.redirect_stdout(sys.stderr):
            return load_or_refuse(code, workdir.local.code)
