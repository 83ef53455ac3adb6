"""`podreduce run`."""

from podreduce.cli import flags, wording
from podreduce.cli.flags import JobFlags, with_job_flags
from podreduce.cli.outcome import fail, path_address, succeed
from podreduce.cli.progress import showing_progress
from podreduce.cli.request import read_request
from podreduce.errors import JobFailed


@with_job_flags
def run(job: JobFlags, as_json: flags.Json = False) -> None:
    """Run a job on this machine."""
    from podreduce.local import runner

    with read_request(job) as request:
        name, output = str(request.metadata.get("name") or request.title), request.spec.output.path
        try:
            with showing_progress(name) as progress:
                result = runner.run(
                    request.spec,
                    name,
                    folder=request.folder,
                    on_status=progress.update,
                    on_log=progress.log,
                )
        except JobFailed as failure:
            steps = wording.next_steps(progress.status, path_address(output), resumable=False)
            fail(name, output, progress.status, failure, steps, as_json)
    succeed(name, progress.status, result, as_json)
