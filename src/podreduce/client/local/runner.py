"""Starting a local run, or resuming one that failed, was interrupted or was killed."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from podreduce.client.local.launching import fork_server
from podreduce.client.local.master import Master, as_failed
from podreduce.client.local.processes import Processes
from podreduce.client.local.runs import RunRecord, still_under_way
from podreduce.client.local.unfinished import SILENCE_SECONDS
from podreduce.errors import JobError, JobFailed
from podreduce.io.outputs.result import Result
from podreduce.job.packaging.script_block import may_have_a_block
from podreduce.spec.job import JobSpec, parse_spec
from podreduce.spec.paths import resolve
from podreduce.spec.protocol import Reason
from podreduce.spec.revision import Rerun
from podreduce.spec.status import JobStatus
from podreduce.storage import StoreError


def run(
    spec: JobSpec,
    name: str,
    *,
    uid: str = "",
    folder: Path | None = None,
    is_trial: bool = False,
    on_status: Callable[[JobStatus], None] = lambda status: None,
    on_log: Callable[[str, str], None] = lambda task, text: None,
) -> Result:
    """Runs a job to its end, or raises `JobFailed`.

    `folder` is a temporary one that the run may use, and will remove. A trial keeps no working
    data, however it ends.
    """
    with as_job_failure():
        spec = resolve(spec)
        _check_runs_here(spec)
    with (
        _open_master(
            spec, name, uid or uuid.uuid4().hex, JobStatus(), folder, on_status, on_log
        ) as master,
        as_job_failure(),
    ):
        return master.run(is_trial=is_trial)


def resume(
    run: RunRecord,
    spec: JobSpec,
    *,
    on_status: Callable[[JobStatus], None],
    on_log: Callable[[str, str], None],
    on_verdict: Callable[[str], None],
) -> Result:
    """Resumes a stopped run with `spec`. Raises `JobError` if it cannot be resumed."""
    _check_runs_here(spec.revised())
    status = JobStatus.model_validate(run.status)
    if not run.is_over(SILENCE_SECONDS):
        raise still_under_way(run)
    if not status.ended:
        status = as_failed(status, "Killed", "It was killed", run.updated)
    with _open_master(spec, run.name, run.uid, status, None, on_status, on_log) as master:
        master.take_over(run)
        if verdict := master.revise():
            on_verdict(verdict.taken())
        with as_job_failure():
            return master.run(resume_token=uuid.uuid4().hex)


def revised_to(run: RunRecord, spec: JobSpec, keep_finished: bool) -> JobSpec:
    """The spec with which `resume` makes the run end as a fresh run of `spec` would.

    What a plan must accept first is in its revision, so that a refusal leaves the run as it was.
    """
    earlier = parse_spec(run.spec)
    planned = {name: getattr(earlier, name) for name in ("code", *Rerun.model_fields)}
    return spec.model_copy(update={**planned, "revision": spec.as_revision(keep_finished)})


@contextmanager
def _open_master(
    spec: JobSpec,
    name: str,
    uid: str,
    status: JobStatus,
    folder: Path | None,
    on_status: Callable[[JobStatus], None],
    on_log: Callable[[str, str], None],
) -> Iterator[Master]:
    has_requirements = bool(status.revision) or any(
        code.requirements or may_have_a_block(code.python, code.bundle)
        for code in (spec.code, spec.revised().code)
    )
    server = fork_server(spec.revised().to_json(), has_requirements, spec.pod.local_variables())
    with (
        closing(Processes(server, folder)) as processes,
        closing(Master(spec, name, uid, status, processes, on_status, on_log)) as master,
    ):
        yield master


@contextmanager
def as_job_failure() -> Iterator[None]:
    try:
        yield
    except JobError as error:
        raise JobFailed(error.reason, error.message) from None
    except StoreError as error:
        raise JobFailed(Reason.STORE_UNAVAILABLE, str(error)) from None


def _check_runs_here(spec: JobSpec) -> None:
    if spec.suspend:
        raise JobError("InvalidSpec", "A suspended job would never end here: remove `suspend`.")
    if spec.code.config_map:
        raise JobError("InvalidSpec", "code.configMap needs a cluster. Here, run the job's file.")
