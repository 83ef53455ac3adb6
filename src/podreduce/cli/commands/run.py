"""`podreduce run`."""

from podreduce.cli import flags
from podreduce.cli.flags import JobFlags, with_job_flags
from podreduce.cli.outcome import fail, succeed
from podreduce.cli.request import read_request
from podreduce.client.display import wording
from podreduce.client.display.progress import showing_progress
from podreduce.client.display.tables import aligned, step_rows
from podreduce.client.display.terminal import say, show_data
from podreduce.client.resuming import Resuming
from podreduce.client.running import LocalRun
from podreduce.errors import JobFailed
from podreduce.storage import Router


@with_job_flags
def run(
    job: JobFlags,
    resume: flags.Resume = False,
    keep_finished: flags.KeepFinished = False,
    as_json: flags.Json = False,
) -> None:
    """Run a job on this machine.

    With --limit or --until and no -o, it prints the result.
    """
    with read_request(job, may_print=True) as request:
        name, output = str(request.metadata.get("name") or request.title), request.spec.output.path
        # The run removes its folder as it ends, and a trial's output is still needed then.
        folder = None if request.is_trial else request.folder
        call = LocalRun(
            request.spec, name, Resuming(resume, keep_finished), "--resume", request.is_trial
        )
        try:
            with showing_progress(name) as progress:
                result = call.run(progress, progress.log, folder)
        except JobFailed as failure:
            steps = wording.next_steps(progress.status, call.address)
            if request.is_trial and steps:
                steps = ["  To keep the run for `podreduce debug`, give it an output with -o."]
            fail(name, output, progress.status, failure, steps, as_json)
        if request.is_trial:
            from podreduce.io.outputs.reading import result_as_text  # with every format's reader

            show_data(result_as_text(Router(), result))
            table = aligned(step_rows(result.steps))
            say("\n".join([*table, *wording.diagnostics(result, progress.told)]))
        else:
            succeed(name, progress.status, result, as_json, progress.told)
