"""The plan task: find every mistake that can be found now, and choose the first stage.

It also runs when results were lost or the job is resumed, and then keeps all stages that are valid.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from podreduce.cache.environment import environment_for, output_shapes, read_fingerprints
from podreduce.cache.fingerprints import Fingerprinter
from podreduce.cache.resuming import ResumeCheck, journal_keys, what_is_kept
from podreduce.common.messages import listed
from podreduce.errors import JobError, OutputLost
from podreduce.job.graph import with_writers
from podreduce.job.runtime import task_scope
from podreduce.job.step import Step
from podreduce.planner import preflight, replanning
from podreduce.planner.lineage import surviving
from podreduce.planner.next_stage import check_step_names, plan_next_stage
from podreduce.planner.sealing import JobProgress
from podreduce.planner.step_plans import outline_of, step_plans_of
from podreduce.spec.protocol import PLAN_STAGE, Details, Report
from podreduce.spec.quantity import to_bytes
from podreduce.spec.ranges import IndexSet
from podreduce.spec.task_spec import TaskSpec
from podreduce.storage.documents import save
from podreduce.workdir.access import Workdir
from podreduce.workdir.commits import stored_intents
from podreduce.workdir.counters import Counters
from podreduce.workdir.history import attempt_records
from podreduce.workdir.manifest import Manifest, OutdatedWork, read_manifest
from podreduce.workdir.plan import Graph, Plan
from podreduce.worker.code import freezing
from podreduce.worker.code.loading import load_or_refuse
from podreduce.worker.context import TaskContext
from podreduce.worker.tasks import reruns
from podreduce.worker.tasks.sharding import Sharder, for_new_code


def run(context: TaskContext) -> Report:
    workdir = context.workdir
    spec, assignment = msgspec.json.decode(context.spec_json, type=TaskSpec), workdir.assignment
    try:
        earlier, why = _earlier_manifest(workdir), ""
    except OutdatedWork:
        if report := _straight_to_the_commit(workdir):
            return report
        earlier, why = None, "Starts again: the job's working data is from before an upgrade."
    is_rerun = reruns.is_rerun(workdir)
    for root, commit in earlier.plan.commits.items() if earlier and not is_rerun else ():
        workdir.store.pin(root, commit)
    # A commit that has begun only goes forward.
    is_checked = assignment.revising or (assignment.resumed and not stored_intents(workdir))
    if earlier and not is_checked:
        with suppress(OutputLost):
            plan = replanning.without_lost_entries(workdir, earlier)
            stages = replanning.valid_stages(workdir, earlier)
            save(workdir.store, workdir.scratch.frozen_code(workdir.uid), plan.code)
            environment = environment_for(workdir, plan)
            return replanning.resume(workdir, earlier, plan, stages, environment)
    spec = reruns.spec_in_force(workdir, spec)
    started = time.time() if is_rerun else earlier.plan.started if earlier else _start_of(workdir)
    with task_scope(spec.params):
        planner = _Planner(context, spec, started, earlier.plan if earlier else None)
        if earlier and is_rerun:
            report = planner.rerun(earlier)
        else:
            report = planner.resume(earlier) if earlier and is_checked else planner.plan_afresh(why)
    details = replace(report.details or Details(), graph=planner.outline)
    return replace(report, details=details, took_rerun=is_rerun)


def _earlier_manifest(workdir: Workdir) -> Manifest | None:
    loss = workdir.assignment.loss
    if not workdir.assignment.manifest or (loss and loss.stage == PLAN_STAGE):
        return None
    try:
        return read_manifest(workdir)
    except OutdatedWork:
        raise
    except OutputLost:
        return None


def _straight_to_the_commit(workdir: Workdir) -> Report | None:
    """If an earlier release has begun the commit, this reports the last stage as done again."""
    store, scratch, assignment = workdir.store, workdir.scratch, workdir.assignment
    if assignment.loss or assignment.revising or not stored_intents(workdir):
        return None
    stages = {r.started: r.next for r in attempt_records(store, scratch.folder) if r.next}
    if not (stages and (last := stages[max(stages)]).is_last):
        return None
    freezing.restore(workdir, assignment.code)
    store.copy(scratch.manifest(assignment.manifest), scratch.manifest(workdir.uid))
    return Report(next=last, done=str(IndexSet(range(last.tasks))))


def _start_of(workdir: Workdir) -> float:
    """A job that is planned afresh has lost its manifest, but not the history of its attempts."""
    is_first = not workdir.assignment.code
    history = () if is_first else attempt_records(workdir.store, workdir.scratch.folder)
    return min((record.started for record in history), default=time.time())


class _Planner:
    def __init__(
        self, context: TaskContext, spec: TaskSpec, started: float, earlier: Plan | None
    ) -> None:
        """Checks the job, freezes its code and loads it."""
        workdir, assignment = context.workdir, context.workdir.assignment
        self._workdir = workdir
        self._started = started
        preflight.check_no_overlap(workdir, spec)
        self._found = preflight.check_outputs(workdir, spec)
        preflight.check_scratch(workdir)
        if assignment.code and not assignment.revising:  # what the spec names may have changed
            self._code, archive = freezing.restore(workdir, assignment.code)
        else:
            side_files_of = "" if reruns.is_rerun(workdir) else assignment.code
            self._code = freezing.assemble(workdir, spec.code, side_files_of)
            archive = freezing.freeze(workdir, self._code)
        self._spec = spec = replace(
            spec,
            code=replace(spec.code, streaming=self._code.streaming),
            mounts=({"/tmp": "empty"} | spec.mounts) if assignment.namespace else {},
        )
        fingerprinter = Fingerprinter(workdir, spec, self._code, archive.checksums)
        self._environment = fingerprinter.environment
        freezing.activate(workdir)
        if streaming := self._code.streaming:
            from podreduce.worker.functions.streaming.checks import checked_step

            steps: Sequence[Step] = [checked_step(streaming, spec, workdir.local.code)]
        else:
            with fingerprinter.recording.loading():
                steps = load_or_refuse(self._code, workdir.local.code)
        preflight.check_steps(steps, spec)
        self._steps, self.outline = with_writers(steps, spec.outputs), outline_of(steps)
        self._shapes = step_plans_of(self._steps, spec.reducers)
        fingerprints = fingerprinter.of_job(self._steps)
        self._journal_keys = journal_keys(workdir, fingerprints, earlier)
        revising = assignment.revising
        self._keeps_finished = (
            revising.keep_finished if revising else bool(earlier and earlier.keeps_finished)
        )
        self._notes = fingerprinter.dependencies.notes
        self._outputs = preflight.outputs_for(self._steps, spec)
        if not spec.code.until:  # which leaves steps out
            check_step_names(Graph(self._shapes), assignment.placements)
        save(workdir.store, workdir.scratch.fingerprints(workdir.uid), fingerprints)
        reruns.store_spec(workdir, spec)
        self._sharder = Sharder(context, spec, self._steps, self._shapes, self._found.values())

    def plan_afresh(self, why: str = "") -> Report:
        workdir, spec, sharder = self._workdir, self._spec, self._sharder
        shapes, counters = (sharder.cut_inputs(), Counters())
        notes = [f"Reads {root} at commit {commit}" for root, commit in sharder.commits.items()]
        if notes:
            counters.built_in["plan.pinned_datasets"] = len(notes)
        notes += [*sharder.notes, *self._notes]
        if spec.code.until:
            notes.append(f"The job ran only until {spec.code.until}, and gives that step's pairs")
        if left_out := list(sharder.left_out):
            counters.built_in["plan.files_left_out"] = len(left_out)
            notes.append(f"Left out as no data: {listed(left_out)}")
        plan = Plan(
            uid=workdir.uid,
            code=self._code,
            params=spec.params,
            steps=shapes,
            split_size=None if spec.split_size is None else to_bytes(spec.split_size),
            output=self._outputs[""],
            started=self._started,
            replaces=self._replaced(""),
            named_outputs={name: self._outputs[name] for name in spec.named_outputs},
            named_replace={name: self._replaced(name) for name in spec.named_outputs},
            schemas=preflight.table_schemas(workdir, spec, self._found),
            schemas_since=workdir.assignment.epoch,
            cache=spec.cache,
            fingerprints=workdir.uid,
            own_variables=spec.own_variables,
            journal_keys=self._journal_keys,
            keeps_finished=self._keeps_finished,
            mounts=spec.mounts,
            commits=sharder.commits,
            notes=notes,
            outline=self.outline,
            counters=counters,
        )
        self._environment.outputs = output_shapes(plan)
        report = plan_next_stage(workdir, plan, JobProgress([], counters, {}), self._environment)
        return self._explained(report, "Keeps no task.", why)

    def _replaced(self, output: str) -> str | None:
        """The UID of the job whose output this one may replace. That is never a later job."""
        summary = self._found[output].summary
        return summary.uid if summary and not summary.writer.is_later_than(self._started) else None

    def rerun(self, earlier: Manifest) -> Report:
        """Like `resume`, for a spec that may differ in more than its code."""
        workdir, spec, revising = self._workdir, self._spec, self._workdir.assignment.revising
        reruns.require_same_folders(workdir, earlier.plan, spec)
        if change := self._change_since(earlier.plan):
            if revising and revising.keep_finished:
                raise JobError(
                    "CodeError", f"No task can be kept, since {change}. Leave out --keep-finished."
                )
            return self.plan_afresh(f"Starts again: {change}.")
        plan = replace(
            earlier.plan,
            params=spec.params,
            started=self._started,
            output=self._outputs[""],
            replaces=self._replaced(""),
            named_outputs={name: self._outputs[name] for name in spec.named_outputs},
            named_replace={name: self._replaced(name) for name in spec.named_outputs},
            cache=spec.cache,
            own_variables=spec.own_variables,
        )
        return self.resume(replace(earlier, plan=plan))

    def _change_since(self, plan: Plan) -> str | None:
        workdir, spec = self._workdir, self._spec
        try:
            if change := reruns.changed_option(workdir, plan, spec, self._outputs):
                return change
            if read_fingerprints(workdir, plan).shape != self._environment.fingerprints.shape:
                return "the job's steps changed"
            return reruns.changed_file(workdir, plan, spec, self._sharder)
        except OutputLost:
            return "the job's working data is incomplete"

    def resume(self, earlier: Manifest) -> Report:
        """Keeps the stages that are valid for this code. If any is, the shards are kept too."""
        workdir, revising = self._workdir, self._workdir.assignment.revising
        keep_finished, why = bool(revising and revising.keep_finished), ""
        self._environment.outputs = output_shapes(earlier.plan)
        with suppress(OutputLost):
            check = ResumeCheck(workdir, earlier.plan, self._environment, self._shapes)
            stages, why, plan = check.outcome(
                replanning.valid_stages(workdir, earlier), keep_finished
            )
            stages = surviving(earlier.graph, stages)
            shapes = for_new_code(plan.steps, self._shapes, self._steps)
            if stages and shapes:
                plan = replace(
                    plan,
                    code=self._code,
                    steps=shapes,
                    fingerprints=workdir.uid,
                    journal_keys=self._journal_keys,
                    keeps_finished=self._keeps_finished,
                    notes=list(dict.fromkeys([*plan.notes, *self._notes])),
                )
                report = replanning.resume(workdir, earlier, plan, stages, self._environment)
                return self._explained(report, what_is_kept(earlier.graph, stages), why)
            if stages and keep_finished:
                raise JobError(
                    "CodeError",
                    "Adding or removing `read` changes the shards. Leave out --keep-finished.",
                )
        return self.plan_afresh(why)

    def _explained(self, report: Report, kept: str, why: str) -> Report:
        if self._workdir.assignment.revising:
            return replace(report, verdict=f"{kept} {why or 'Runs only what is left.'}")
        return replace(report, reuse=f"{why} {report.reuse}".strip())
