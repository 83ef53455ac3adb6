"""Whole jobs in the test's own process: the real scheduler and tasks, one attempt at a time."""

import os
import sys
import tempfile
import textwrap
import uuid
from dataclasses import replace
from pathlib import Path

from podreduce.io.outputs.success import read_result, result_of
from podreduce.scheduler import Attempt, Defaults, State, World, schedule
from podreduce.spec.job import parse_spec
from podreduce.spec.revision import Revision
from podreduce.spec.status import JobStatus
from podreduce.storage import Router
from podreduce.workdir.commits import summary_of_job
from podreduce.worker.context import TaskContext, open_workdir
from podreduce.worker.ending import attempt
from podreduce.worker.follow_up import with_follow_up
from podreduce.worker.journal.outbox import Uploader
from podreduce.worker.tasks.dispatch import run_task

WORD_COUNT = """
def words(path, line):
    mr.count("lines")
    for word in line.split():
        yield word, 1

job = mr.Job(map=words, reduce=sum)
"""


class Died(BaseException):
    """Raised by a store through which the attempt has died."""


_DEFAULTS = Defaults(parallelism=2, memory=4 << 30, follow_ups=False)


def job_spec(source, inputs, output, **fields):
    """`inputs` are inline texts or the spec's own fields; so is `output`, or it is a path."""
    code = {"python": "import podreduce as mr\n" + textwrap.dedent(source)}
    return parse_spec(
        {
            "code": code | fields.pop("code", {}),
            "inputs": [{"text": given} if isinstance(given, str) else given for given in inputs],
            "output": output if isinstance(output, dict) else {"path": str(output)},
            **fields,
        }
    )


def run_attempt(spec, assignment, uid=None, router=Router):
    import_path, current, modules = list(sys.path), os.getcwd(), set(sys.modules)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        workdir = open_workdir(assignment, uid or uuid.uuid4().hex, root, router=router)
        context = TaskContext(workdir, (spec.revised() if assignment.revising else spec).to_json())
        try:
            report = attempt(run_task, context).report
            Uploader(root, workdir.store).upload()  # as a supervisor does
            return report
        except Died:
            return None
        finally:
            sys.path[:] = import_path
            os.chdir(current)
            for name in sys.modules.keys() - modules:
                # Those of the attempt's folder, and those that a test has written.
                file = str(getattr(sys.modules[name], "__file__", ""))
                if file.startswith(str(root)) or "/pytest-" in file:
                    del sys.modules[name]


class InlineJob:
    """`execute(assignment, uid)` may be replaced, to bring in faults."""

    def __init__(self, spec, name="job"):
        self.spec = spec
        self.name = name
        self.uid = uuid.uuid4().hex
        self.scratch = spec.scratch_folder(self.uid)
        self.status = JobStatus()
        self.ran = []
        self.first_maps = 0  # the tasks of its first stage, with those from the cache
        self.resume_token = ""
        self.has_follow_ups = False  # as on a cluster
        self._attempts = {}
        self._now = 1e9
        self._deleted_at = None

    def execute(self, assignment, uid):
        return run_attempt(self.spec, assignment, uid)

    def run(self, until=None):
        """To the end, or until a task of kind `until` is next; then gives its assignment."""
        for _ in range(5000):
            world = World(
                name=self.name,
                uid=self.uid,
                defaults=replace(_DEFAULTS, follow_ups=self.has_follow_ups),
                attempts=list(self._attempts.values()),
                deleted_at=self._deleted_at,
                resume_token=self.resume_token,
            )
            decision = schedule(self.spec, self.status, world, self._now)
            self.status = decision.status
            for ended in decision.stop:
                del self._attempts[ended.uid]
            if decision.settled:
                return self
            for launch in decision.start:
                if launch.assignment.kind == until:
                    return launch.assignment
                self._run(launch.assignment)
            if not decision.start and not decision.stop:
                self._now = decision.wake_at
        raise AssertionError(f"the job never ended: {self.status}")

    def resume(self, source=None, keep_finished=False, **code):
        """With mended code, it goes on only if that is taken."""
        if source:
            code["python"] = "import podreduce as mr\n" + textwrap.dedent(source)
        self.ran = []
        if code:
            self.spec.revision = Revision(code=code, keep_finished=keep_finished)
            if not self.run().status.revision.accepted:
                return self
        self.resume_token = uuid.uuid4().hex
        return self.run()

    def rerun(self, spec, keep_finished=False):
        """As `submit --resume` does it: the job's own spec stays as it is."""
        self.ran, self.spec.revision = [], spec.as_revision(keep_finished)
        if self.run().status.revision.accepted:
            self.resume_token = uuid.uuid4().hex
        return self.run()

    def delete(self):
        self._deleted_at = self._now
        return self.run()

    def result(self):
        assert self.status.phase == "Succeeded", self.status.message
        output = self.spec.output.path
        summary = summary_of_job(Router(), output, self.uid, self.scratch)
        return result_of(summary, output) if summary else read_result(Router(), output)

    def lines(self):
        return [line for part in self.parts() for line in part.decode().splitlines()]

    def parts(self):
        store = Router()
        return [store.get(part) for part in self.result().parts]

    def _execute(self, assignment, uid):
        self.ran.append(assignment.task)
        return self.execute(assignment, uid)

    def _run(self, assignment):
        uid = uuid.uuid4().hex
        report = with_follow_up(
            assignment, uid, self._execute(assignment, uid), Router(), self._execute
        )
        passed = [each.stage for each in report.details.passed] if report.details else []
        for stage in filter(None, [*passed, report.next]):
            self.first_maps = stage.tasks if stage.number == 1 else self.first_maps
        self._attempts[uid] = Attempt.of(assignment, uid, state=State.ENDED, report=report)


def run_inline(source, inputs, output, **fields):
    return InlineJob(job_spec(source, inputs, output, **fields)).run()


def interrupting(method, ending, action):
    """A kind of store that calls `action()` once, just before `method` touches such a URL."""
    waiting = [action]

    def connect(**settings):
        router = Router(**settings)
        call = getattr(router, method)

        def interrupted(target, *rest):
            if ending in str(target) and waiting:
                waiting.pop()()
            return call(target, *rest)

        setattr(router, method, interrupted)
        return router

    return connect


def names_in(folder):
    return [entry.url.removeprefix(f"{folder}/") for entry in Router().list(str(folder))]
