"""The plan task: find every mistake that can be found now, and choose the first stage.

It also runs when results were lost or the code was mended, and then keeps all that still counts.
"""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from podreduce.calling.choice import load_python_steps
from podreduce.errors import JobError, OutputLost
from podreduce.messages import listed
from podreduce.model.context import task_scope
from podreduce.model.step import Step
from podreduce.planning import preflight, replanning
from podreduce.planning.launching import check_step_names, launch
from podreduce.planning.shapes import outline_of, shapes_of, streaming_shape
from podreduce.programs import code
from podreduce.reuse.fingerprints import ShippedCode
from podreduce.reuse.revising import judge
from podreduce.shuffle import COMPILED
from podreduce.spec.protocol import PLAN_STAGE, Details, Report, StepOutline
from podreduce.spec.quantity import to_bytes
from podreduce.spec.task_spec import TaskSpec
from podreduce.store.documents import save
from podreduce.tasks.sharding import Sharder, for_new_code
from podreduce.workdir.manifest import Manifest, read_manifest
from podreduce.workdir.plan import FrozenCode, Graph, Plan
from podreduce.workdir.tally import Tally
from podreduce.worker.context import Context

_NOT_COMPILED = (
    "The shuffle runs in pure Python, which is several times slower. Install podreduce where "
    "there is a C compiler to get the compiled one."
)


def run(context: Context) -> Report:
    spec, assignment = msgspec.json.decode(context.spec_json, type=TaskSpec), context.assignment
    earlier = _earlier_manifest(context)
    if earlier and not assignment.revising:
        with suppress(OutputLost):
            stages = replanning.stages_that_count(context, earlier)
            save(context.store, context.scratch.frozen_code(context.uid), earlier.plan.code)
            return replanning.go_on(context, earlier, earlier.plan, stages)
    with task_scope(spec.params):
        planner = _Planner(context, spec)
        if earlier and assignment.revising:
            report = planner.revise(earlier, assignment.revising.keep_finished)
        else:
            report = planner.plan_afresh()
    functions = report.details.functions if report.details else []
    return replace(report, details=Details(planner.outline, functions))


def _earlier_manifest(context: Context) -> Manifest | None:
    loss = context.assignment.loss
    if context.assignment.manifest and not (loss and loss.stage == PLAN_STAGE):
        with suppress(OutputLost):
            return read_manifest(context.workdir)
    return None


class _Planner:
    def __init__(self, context: Context, spec: TaskSpec) -> None:
        """Checks the job, freezes its code and loads it."""
        self._context, assignment = context, context.assignment
        preflight.check_no_overlap(context, spec)
        self._found = preflight.check_outputs(context, spec)
        preflight.check_scratch(context)
        if assignment.code and not assignment.revising:  # what the spec names may have changed
            self._code, side_files = code.restore(context, assignment.code, spec.code)
        else:
            entry, side_files = code.assemble(context, spec.code)
            self._code = FrozenCode(archive=context.uid, entry=entry, streaming=spec.code.streaming)
        self._spec = spec = replace(spec, code=replace(spec.code, streaming=self._code.streaming))
        code.freeze(context, self._code)
        self._shipped = ShippedCode(context, side_files)
        code.activate(context)
        self._steps: Sequence[Step] = ()
        if streaming := self._code.streaming:
            from podreduce.calling.streaming.checks import checked_reducers

            self._shapes = [streaming_shape(checked_reducers(spec, context.code_folder))]
            self._prints = self._shipped.of_streaming(streaming)
            self.outline = [StepOutline("", [], [""], [], [""], self._shapes[0].shuffles)]
        else:
            assert self._code.entry
            self._steps = steps = load_python_steps(context, self._code.entry)
            preflight.check_steps(steps, spec)
            self._shapes, self.outline = shapes_of(steps, spec.reducers), outline_of(steps)
            self._prints = self._shipped.of_python(self._code.entry, steps)
        check_step_names(Graph(self._shapes), assignment.placements)
        save(context.store, context.scratch.fingerprints(context.uid), self._prints)

    def plan_afresh(self, account: str = "Keeps no task.") -> Report:
        """`account` is for mended code."""
        context, spec = self._context, self._spec
        sharder = Sharder(context, spec, self._steps, self._shapes, self._found.values())
        if spec.cache:
            sharder.use_cache(spec.cache, self._prints, self._shipped.words())
        shapes, tally = sharder.cut_inputs(), Tally(warnings=[] if COMPILED else [_NOT_COMPILED])
        notes = [sharder.reuse] if spec.cache else []
        if left_out := sharder.left_out:
            tally.built_in["plan.files_left_out"] = len(left_out)
            notes.insert(0, f"Left out as no data: {listed(left_out)}")
        plan = Plan(
            uid=context.uid,
            code=self._code,
            params=spec.params,
            steps=shapes,
            split_size=None if spec.split_size is None else to_bytes(spec.split_size),
            output=spec.output if self._steps else replace(spec.output, format="bytelines"),
            replaces=self._found[""].uid,
            named_outputs=spec.named_outputs,
            named_replace={name: self._found[name].uid for name in spec.named_outputs},
            schemas=preflight.table_schemas(context, spec, self._found),
            schemas_since=context.assignment.epoch,
            cache=spec.cache,
            reused=sharder.reused,
            reuse=sharder.reuse,
            notes=notes,
            tally=tally,
        )
        report = launch(context, plan, [], tally, {})
        if not context.assignment.revising:
            return report
        return replace(report, verdict=f"{account} {plan.reuse}".strip())

    def revise(self, earlier: Manifest, keep_finished: bool) -> Report:
        """If any stage is kept, so are the shards."""
        context = self._context
        stages = replanning.stages_that_count(context, earlier)
        verdict = judge(context, earlier.plan, stages, self._prints, self._shapes, keep_finished)
        shapes = for_new_code(verdict.plan.steps, self._shapes, self._steps)
        if verdict.stages and shapes:
            plan = replace(verdict.plan, code=self._code, steps=shapes)
            with suppress(OutputLost):
                report = replanning.go_on(context, earlier, plan, verdict.stages)
                return replace(report, verdict=verdict.account)
        if verdict.stages and keep_finished and not shapes:
            raise JobError(
                "CodeError",
                "Adding or removing `read` changes the shards. Leave out --keep-finished.",
            )
        return self.plan_afresh() if verdict.stages else self.plan_afresh(verdict.account)
