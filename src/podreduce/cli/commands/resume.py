"""`podreduce resume`."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from podreduce.cli import flags
from podreduce.cli.flags import JobFlags
from podreduce.cli.outcome import fail, follow, succeed
from podreduce.cli.request import revised_code
from podreduce.cli.targets import ClusterTarget, LocalTarget, open_target
from podreduce.client.display import wording
from podreduce.client.display.progress import showing_progress
from podreduce.client.display.terminal import say, show
from podreduce.errors import JobError, JobFailed
from podreduce.spec.job import STAND_IN, check_changes, parse_spec
from podreduce.spec.options import fields_of, merged
from podreduce.spec.paths import resolve
from podreduce.spec.revision import Revision
from podreduce.spec.status import JobStatus

_Texts = list[str] | None


def resume(
    target: flags.NameOrPath,
    code: Annotated[
        Path | None,
        Option(metavar="JOB", help="Fixed code. Tasks whose code is unchanged are kept."),
    ] = None,
    keep_finished: Annotated[
        bool, Option("--keep-finished", help="With --code: also keep tasks whose code has changed.")
    ] = False,
    files: Annotated[
        _Texts, Option("--file", metavar="PATH", help="With --code: in place of the job's files.")
    ] = None,
    requirements: Annotated[
        _Texts,
        Option(
            "--requirement", metavar="PACKAGE", help="With --code: in place of the job's packages."
        ),
    ] = None,
    requirements_from: flags.RequirementsFile = None,
    find_links: flags.FindLinks = None,
    parallelism: flags.Parallelism = None,
    memory: flags.Memory = None,
    timeout: flags.Timeout = None,
    max_attempts: flags.MaxAttempts = None,
    skip_bad_records: flags.SkipBadRecords = None,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
    wait: flags.Wait = False,
    as_json: flags.Json = False,
) -> None:
    """Resume a failed, interrupted or suspended job from its checkpoint.

    Finished tasks are kept. A local run is always followed to its end.
    """
    if not code and (keep_finished or files or requirements or requirements_from or find_links):
        raise JobError("WrongCall", "--keep-finished, files and requirements need --code JOB.")
    changes = fields_of(
        {
            "parallelism": parallelism,
            "memory": memory,
            "timeout": timeout,
            "max_attempts": max_attempts,
            "skip_bad_records": skip_bad_records,
        }
    )
    with (
        open_target(target, namespace, context, needs_working_data=True) as job,
        tempfile.TemporaryDirectory(prefix="podreduce-") as folder,
    ):
        check_changes(changes)
        revision = None
        if code and job.status.phase != "Succeeded":
            given = JobFlags(
                job=code,
                files=files,
                requirements=requirements,
                requirements_from=requirements_from,
                find_links=find_links,
            )
            fields = revised_code(given, _current_code(job.spec, job.status), Path(folder))
            revision = Revision(
                code=resolve(parse_spec(STAND_IN | {"code": fields})).code,
                keep_finished=keep_finished,
            )
        if isinstance(job, LocalTarget):
            _resume_here(job, changes, revision, as_json)
        else:
            _resume_on_the_cluster(job, changes, revision, wait, as_json)


def _current_code(spec: Mapping[str, Any], status: JobStatus) -> Mapping[str, Any]:
    is_revised = status.revision and status.revision.accepted and "revision" in spec
    code: Mapping[str, Any] = (spec["revision"] if is_revised else spec).get("code", {})
    return code


def _resume_here(
    job: LocalTarget, changes: dict[str, Any], revision: Revision | None, as_json: bool
) -> None:
    from podreduce.client.local import runner
    from podreduce.client.running import advising_on_interrupt

    if job.status.phase == "Succeeded":
        say(f"The run {job.name} has already succeeded")
        return
    if not job.run.scratch:
        raise JobError("WrongCall", f"The run {job.name} left nothing to resume. Run it again.")
    if not job.spec:
        raise JobError(
            "WrongCall", "An earlier podreduce made this run, and kept too little to resume it."
        )
    for line in job.notes_on_stopped_runs():
        say(line)
    spec = parse_spec(merged(job.spec, changes))
    spec.revision = revision or spec.revision
    try:
        with (
            showing_progress(job.name) as progress,
            advising_on_interrupt(progress, f"run: podreduce resume {job.address}"),
        ):
            progress.follow_records(job.running_records)
            result = runner.resume(
                job.run,
                spec,
                on_status=progress.update,
                on_log=progress.log,
                on_verdict=progress.tell,
            )
    except JobFailed as failure:
        steps = wording.next_steps(progress.status, job.address)
        fail(job.name, job.output, progress.status, failure, steps, as_json)
    succeed(job.name, progress.status, result, as_json, progress.told)


def _resume_on_the_cluster(
    job: ClusterTarget,
    changes: dict[str, Any],
    revision: Revision | None,
    wait: bool,
    as_json: bool,
) -> None:
    from podreduce.client.cluster.handle import Handle

    handle = Handle(job.cluster, job.job)
    if handle.job.deleting:
        raise JobError("WrongCall", f"The job {job.name} is being deleted")
    if job.status.phase == "Succeeded":
        say(f"The job {job.name} has already succeeded")
    else:
        if revision:
            say("Checking the code in a plan pod")
            say(handle.revise(revision, on_notice=say))
        handle.resume(changes)
        say(f"Resumed the job {job.name}")
    if wait:
        follow(handle, job.address, as_json)
    elif as_json:
        show(wording.as_json(job.name, handle.job.output, handle.job.status))
