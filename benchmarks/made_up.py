"""The memory that the real control tasks need for a large sort, whose other tasks are made up.

python -m benchmarks.made_up MAPS REDUCERS [BYTES]

Each task runs in a new process, so its peak is its own. With no reducers, the job only maps.
"""

import multiprocessing
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.made_up_store import BUCKET, INPUT, OUTPUT, SCRATCH, MadeUpJob, MadeUpRouter
from podreduce.spec.protocol import PLAN_STAGE, Assignment, Loss, Revising
from podreduce.storage.documents import parse
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.stages import Stage
from podreduce.worker.context import TaskContext, open_workdir
from podreduce.worker.tasks.dispatch import run_task

_MAP_BYTES = 256 << 20
_SLOTS = 2000
_SOURCE = "import podreduce as mr\njob = mr.Job(map=lambda _, line: [(line, 1)], reduce={})"

Measure = Callable[[str, MadeUpJob, Assignment, str, str], None]


def run_attempt(job: MadeUpJob, assignment: Assignment, uid: str, spec: str) -> None:
    store = MadeUpRouter(job, assignment)
    workdir = open_workdir(assignment, uid, job.folder / "pods" / uid, router=lambda **_: store)
    run_task(TaskContext(workdir, spec))


def _peak_and_seconds(*attempt: Any) -> tuple[float, float]:
    import_module("podreduce.storage.s3.store")  # as a pod does
    began = time.process_time()
    run_attempt(*attempt)
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(peak) / 1024, time.process_time() - began


def _in_a_new_process(title: str, *attempt: Any) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        peak, seconds = pool.submit(_peak_and_seconds, *attempt).result()
    print(f"{title}: {peak:.0f} MiB, {seconds:.1f} CPU-seconds", flush=True)


class ControlTasks:
    """Takes a job from its plan to its deletion. `measure` runs each attempt."""

    def __init__(self, job: MadeUpJob, measure: Measure) -> None:
        from podreduce.spec.job import parse_spec  # a task never loads pydantic

        self.job, self._measure = job, measure
        self._plan = ""
        fields = {
            "code": {"python": _SOURCE.format("sum" if job.reducers else None)},
            "inputs": [{"path": INPUT}],
            "output": {"path": OUTPUT},
            "splitSize": job.map_bytes,
            "reducers": job.reducers or None,
        }
        self._spec = parse_spec(fields).to_json()

    def run(self) -> None:
        self._plan = latest = self._run("plan", "plan", "")
        while (stage := self._stage_of(latest)).makes:
            if stage.kind == "merge":
                self._run("merge task", "merge", latest)
            self._finish(stage)
            latest = self._run(f"seal of the {stage.kind}s", "seal", latest)
            loss = Loss(stage.number, "0")
            self._run(f"plan after a lost {stage.kind}", "plan", latest, loss=loss)
        self._run("plan after a lost manifest", "plan", latest, loss=Loss(PLAN_STAGE, ""))
        self._run("plan for `resume`", "plan", latest, resumed=True)
        self._run("plan for `--resume`", "plan", latest, revising=Revising(False, is_rerun=True))
        self._finish(stage)
        self._run("commit", "commit", latest)
        self.manifest_sizes = [path.stat().st_size for path in self._manifests().glob("*.json")]
        self.largest_file = max(path.stat().st_size for path in self._manifests().iterdir())
        self._run("cleanup", "cleanup", latest)
        self._run("cleanup after a deletion", "cleanup", latest, purge=True)

    def _run(self, title: str, kind: str, manifest: str, **fields: Any) -> str:
        uid = str(uuid.uuid4())
        assignment = Assignment(
            name=uid,
            job="sort",
            job_uid=SCRATCH.folder[-36:],
            scratch=SCRATCH.folder,
            kind=kind,
            **dict.fromkeys(("stage", "epoch", "index", "attempt", "skip_bad_records"), 0),
            manifest=manifest,
            code=self._plan,
            memory=1 << 30,
            parallelism=_SLOTS,
            stall_seconds=600,
            **fields,
        )
        self._measure(title, self.job, assignment, uid, self._spec)
        return uid

    def _finish(self, stage: Stage) -> None:
        self.job = self.job._replace(finished=[*self.job.finished, stage])

    def _manifests(self) -> Path:
        return Path(SCRATCH.manifests.replace(BUCKET, str(self.job.folder)))

    def _stage_of(self, uid: str) -> Stage:
        path = self._manifests() / f"{uid}.json"
        return parse(str(path), path.read_bytes(), Manifest).stage


def main(maps: int, reducers: int, size: int = 0) -> None:
    with tempfile.TemporaryDirectory() as folder:
        job = MadeUpJob(Path(folder), maps, reducers, size // maps or _MAP_BYTES)
        tasks = ControlTasks(job, _in_a_new_process)
        tasks.run()
    for stage in tasks.job.finished:
        if stage.kind == "merge":
            print(f"merge tasks: {stage.merge.groups:,} groups x {stage.merge.bands:,} bands")
    print(f"largest manifest: {max(tasks.manifest_sizes) / 1e3:,.1f} kB")
    print(f"largest file that a plan or a seal writes: {tasks.largest_file / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
