"""The real seals and a real merge task, on a store that makes up what the maps wrote.

python -m benchmarks.made_up MAPS REDUCERS [BYTES]
"""

import io
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from podreduce.common.progress import Progress
from podreduce.planner.graph_state import GraphState
from podreduce.planner.settings import Settings
from podreduce.planner.stage_planner import StagePlanner
from podreduce.shuffle import Collector
from podreduce.spec.protocol import Assignment, Report
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Entry, Router
from podreduce.storage.documents import save
from podreduce.workdir.counters import Counters
from podreduce.workdir.layout import Scratch, output_name
from podreduce.workdir.manifest import Manifest, MapInput, read_manifest
from podreduce.workdir.partitions import MOST_SIZES_IN_RECEIPTS, footer
from podreduce.workdir.plan import Action, Edge, FrozenCode, Graph, Plan, StepPlan
from podreduce.workdir.receipts import Receipt
from podreduce.workdir.results import Stored
from podreduce.workdir.stages import Size, merged_of, shuffle_of
from podreduce.worker.context import TaskContext, open_workdir
from podreduce.worker.tasks.dispatch import run_task

_SCRATCH = "s3://made-up/job"
_MAP_BYTES = 256 << 20
_SLOTS = 2000


class MadeUpStore(Router):
    """Receipts and outputs are made when asked for. What tasks write goes to a folder.

    Every map's output claims its full size, but holds one pair in each partition, then a footer.
    """

    def __init__(self, folder: Path, maps: int, reducers: int, map_bytes: int) -> None:
        super().__init__()
        self.folder, self.reducers, self.map_bytes = folder, reducers, map_bytes
        self.tasks = {"plan": maps}  # by their stage's UID
        self.merged_sizes = lambda task: []
        options = {"memory": 1 << 26, "spill_dir": str(folder), "progress": Progress()}
        collector = Collector(reducers=reducers, partition_of=int, **options)
        collector.extend((partition, 1) for partition in range(reducers))
        self.sizes = collector.finish(out := io.BytesIO())
        self.runs, self.footer = out.getvalue(), footer(self.sizes)

    def list(self, folder: str, prefix: str = "") -> Iterator[Entry]:
        kind, stage = folder.split("/")[-2:]
        for task in range(self.tasks.get(stage, 0)):
            if kind == "receipts":
                yield Entry(f"{folder}/{task}.0.{task:036}.json", 0, "")
            else:
                ((result, stored),) = self._receipt(stage, task).results.items()
                yield Entry(f"{folder}/{result}/{stored.name}", stored.size.stored, "")

    def stream(self, url: str, start: int = 0, end: int | None = None, etag: str | None = None):
        if "/receipts/" in url:
            manifest, name = url.split("/")[-2:]
            yield msgspec.json.encode(self._receipt(manifest, int(name.partition(".")[0])))
        elif "/data/" in url:
            shift = self.map_bytes - len(self.footer)
            yield (
                self.footer[start - shift : end - shift] if start >= shift else self.runs[start:end]
            )
        else:
            yield from super().stream(self._local(url), start, end)

    def put(self, url: str, data: bytes) -> None:
        super().put(self._local(url), data)

    def begin_upload(self, url: str, stamp: str):
        return super().begin_upload(self._local(url), stamp)

    def _local(self, url: str) -> str:
        return url.replace(_SCRATCH, str(self.folder))

    def _receipt(self, stage: str, task: int) -> Receipt:
        tasks = self.tasks[stage]
        if stage == "plan":
            sizes = self.sizes if tasks * self.reducers <= MOST_SIZES_IN_RECEIPTS else []
            result, size = shuffle_of(Action(0, 0)), self.map_bytes
        else:
            sizes = self.merged_sizes(task)
            result, size = merged_of(0), sum(sizes)
        stored = Stored(name=output_name(f"{task:036}", tasks), size=Size(size, size), sizes=sizes)
        return Receipt(counters=Counters(), results={result: stored})


def main(maps: int, reducers: int, size: int = 0) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        store = MadeUpStore(folder, maps, reducers, size // maps or _MAP_BYTES)

        def context(kind: str, uid: str, manifest: str) -> TaskContext:
            numbers = dict.fromkeys(("stage", "epoch", "index", "attempt"), 0)
            told = Assignment(
                **dict.fromkeys(("name", "job", "job_uid"), uid),
                **numbers,
                scratch=_SCRATCH,
                kind=kind,
                manifest=manifest,
                memory=1 << 30,
                parallelism=_SLOTS,
                skip_bad_records=0,
                stall_seconds=600,
            )
            return TaskContext(open_workdir(told, uid, folder / uid, router=lambda **_: store))

        def timed(kind: str, uid: str, manifest: str) -> Report:
            began = time.perf_counter()
            report = run_task(context(kind, uid, manifest))
            print(f"{uid} s: {time.perf_counter() - began:.1f}")
            return report

        output = OutputSpec("s3://made-up/out", "text", None, False)
        step = StepPlan(edges=[Edge()], outputs=[""], shuffles=True, reducers=reducers)
        code = FrozenCode(archive="", entry=None, streaming=None)
        plan = Plan(uid="plan", code=code, params={}, steps=[step], output=output)
        planner = StagePlanner(GraphState(Graph([step]), []), Settings(_SLOTS, {}))
        stage = planner.map_stage("plan", planner.state.next_heads(), maps, 0)
        manifest = Manifest(
            plan=plan, counters=Counters(), others=[], stage=stage, input=MapInput()
        )
        save(store, Scratch(_SCRATCH).manifest("plan"), manifest)

        chosen = timed("seal", "seal", "plan").next
        merges = store.tasks["seal"] = chosen.tasks if chosen.kind == "merge" else 0
        print(f"merge tasks: {merges:,}")
        if shape := read_manifest(context("merge", "reader", "seal").workdir).stage.merge:
            timed("merge", "merge", "seal")
            piece = store.map_bytes * maps // (shape.groups * reducers)
            store.merged_sizes = lambda task: [
                piece + hash((task, partition)) % (piece // 50 + 1)
                for partition in shape.partitions(task % shape.bands, reducers)
            ]
            timed("seal", "second seal", "seal")
            print(f"groups and bands: {shape.groups:,} x {shape.bands:,}")
        manifests = (folder / "work/manifests").iterdir()
        print(f"largest manifest MB: {max(path.stat().st_size for path in manifests) / 1e6:.1f}")
    peak = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line
    )
    print(f"peak MiB: {int(peak.split()[1]) / 1024:.0f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
