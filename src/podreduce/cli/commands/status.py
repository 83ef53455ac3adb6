"""`podreduce status`."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from typer import Option

from podreduce.cli import flags
from podreduce.cli.outcome import fail, follow, result_from, succeed
from podreduce.cli.targets import ClusterTarget, LocalTarget, Target, open_target
from podreduce.client.display import wording
from podreduce.client.display.progress import showing_progress
from podreduce.client.display.rates import RateEstimator
from podreduce.client.display.tables import aligned, step_rows
from podreduce.client.display.terminal import show
from podreduce.client.local.runs import RunRecord
from podreduce.client.views import units
from podreduce.client.views.attempts import SILENCE_SECONDS
from podreduce.client.views.diagnostics import Diagnostics, diagnostics_of
from podreduce.client.views.job import PROBLEMS, JobView
from podreduce.client.views.live import NOT_LIVE, live_progress
from podreduce.client.views.sharing import sharing_lines
from podreduce.client.views.steps import steps_of
from podreduce.errors import JobFailed
from podreduce.io.outputs.success import result_of
from podreduce.spec.metrics import StepTotals
from podreduce.spec.status import JobStatus
from podreduce.storage import Unavailable

_POLL_SECONDS = 0.5
_MOST_TASKS_READ = 500


def status(
    target: flags.NameOrPath,
    watch: Annotated[
        bool, Option("--watch", "-w", help="Follow the job to its end, and exit as it did.")
    ] = False,
    as_json: flags.Json = False,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Show a job's progress, steps, counters and latest failures."""
    with open_target(target, namespace, context) as job:
        (_watch if watch else _show)(job, as_json)


def _show(job: Target, as_json: bool) -> None:
    if isinstance(job, LocalTarget):
        _require_not_killed(job.run)
    status, summary, live = job.display_status(), None, NOT_LIVE
    with suppress(*PROBLEMS):  # whoever may watch a job need not be allowed to read its store
        summary = job.summary() if job.status.phase == "Succeeded" else None
        live = NOT_LIVE if status.ended else live_progress(status, job.running_records())
    diagnostics = diagnostics_of(job.status, summary)
    if as_json:
        whole = {"counters": diagnostics.counters, "phase": job.status.phase}
        show(wording.as_json(job.name, job.output, status.model_copy(update=whole)))
        return
    diagnostics = diagnostics._replace(counters=live.added_to(diagnostics.counters))
    view = _view_if_cheap(job, diagnostics)
    steps = [each.totals for each in steps_of(view)] if view else []
    steps = steps or (summary.steps if summary else [])
    reason = f" ({status.reason})" if status.phase == "Failed" else ""
    facts = [f"{job.name}: {wording.activity(status)}{reason}", status.duration]
    facts += [f"{units.counted(status.retries, 'attempt')} failed"] if status.retries else []
    show(", ".join(filter(None, facts)))
    bars = RateEstimator().bars(status, live)
    if sys.stdout.isatty():
        from podreduce.client.display.bars import show_bars

        show_bars(bars)
    elif bars:
        show("\n".join(f"  {bar}" for bar in bars))
    show("\n".join([*aligned(step_rows(steps)), *_details(job, status, diagnostics, steps, view)]))


def _view_if_cheap(job: Target, diagnostics: Diagnostics) -> JobView | None:
    """A cluster job's records cost a request each, so those of a large one are not read."""
    has_replayed = any(name.endswith(".replayed_records") for name in diagnostics.counters)
    is_small = sum(count.total for count in job.status.tasks.values()) <= _MOST_TASKS_READ
    has_no_summary = job.status.phase != "Succeeded"
    with suppress(*PROBLEMS):
        if isinstance(job, LocalTarget) or has_replayed or (is_small and has_no_summary):
            return job.view()
    return None


def _details(
    job: Target,
    status: JobStatus,
    diagnostics: Diagnostics,
    steps: Sequence[StepTotals],
    view: JobView | None,
) -> list[str]:
    lines = [status.message] if status.message and status.phase != "Succeeded" else []
    if status.phase is None:
        lines.append("No operator has taken this job yet.")
    lines.append(f"Output: {job.output}")
    lines += [f"Output {name}: {folder}" for name, folder in job.named_outputs.items()]
    notes = [*status.repeats, *diagnostics.notes]
    lines += dict.fromkeys(wording.worth_a_line(notes, len(steps) > 1))
    lines += sharing_lines(view.attempts) if view else []
    lines += [status.revision.sentence] if status.revision else []
    lines += [f"Warning: {warning}" for warning in diagnostics.warnings]
    if counters := wording.counter_lines(diagnostics.counters, bool(steps)):
        caveat = " (some may be missing; _SUCCESS has all)" if diagnostics.may_lack_counters else ""
        lines += [f"Counters{caveat}:", *counters]
    lines += wording.skip_lines(diagnostics.skipped)
    if status.current_failures:
        lines += ["Latest failures:", *(f"  {line}" for line in wording.failure_lines(status))]
    if earlier := [failure.task for failure in status.failures if failure.before_resume]:
        lines.append(f"Failed before the resume: {', '.join(dict.fromkeys(earlier))}")
    if commands := wording.next_steps(status, job.address):
        lines += ["Next:", *commands]
    if isinstance(job, LocalTarget):
        lines += job.notes_on_stopped_runs()
    return lines


def _watch(job: Target, as_json: bool) -> None:
    if isinstance(job, ClusterTarget):
        from podreduce.client.cluster.handle import Handle

        follow(Handle(job.cluster, job.job), job.address, as_json)
    elif (status := _final_status(job)).phase == "Succeeded":
        summary = job.summary()
        result = result_of(summary, job.output) if summary else result_from(status, job.output)
        succeed(job.name, status, result, as_json)
    else:
        steps = wording.next_steps(status, job.address)
        fail(job.name, job.output, status, JobFailed(status.reason, status.message), steps, as_json)


def _final_status(job: LocalTarget) -> JobStatus:
    with showing_progress(job.name) as progress:
        progress.follow_records(job.running_records)
        while not job.status.ended:
            _require_not_killed(job.run)
            progress.update(job.display_status())
            time.sleep(_POLL_SECONDS)
            job.refresh()
    return job.status


def _require_not_killed(run: RunRecord) -> None:
    if run.was_killed(SILENCE_SECONDS):
        raise Unavailable(f"The run {run.name} was stopped before it ended")
