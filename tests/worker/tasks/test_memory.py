"""What the control tasks hold for each map task. The benchmark runs the same at M = 200,000."""

import sys

from benchmarks.made_up import ControlTasks, run_attempt
from benchmarks.made_up_store import MadeUpJob, MadeUpRouter
from podreduce.planner.merging import OVERRIDE_VARIABLE
from podreduce.workdir import partitions, removal

TASKS = 300
# That are alive at any request, for each task. At M = 200,000, 30 take about 450 MiB.
MOST_OBJECTS = {"plan": 30, "seal": 25, "merge": 8, "commit": 20, "cleanup": 5}


def test_control_tasks_hold_little_for_each_task_and_manifests_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a plan changes both
    monkeypatch.setattr(sys, "path", list(sys.path))
    # A small job must take the ways of a large one.
    monkeypatch.setenv(OVERRIDE_VARIABLE, "always")
    monkeypatch.setattr(partitions, "MOST_SIZES_IN_RECEIPTS", 0)
    monkeypatch.setattr(removal, "_DELETED_AT_ONCE", 20)
    route, samples, objects = MadeUpRouter._for, [], {}

    def sampling(router, url):
        samples[:] = [max(sys.getallocatedblocks(), *samples)]
        return route(router, url)

    def measure(title, *attempt):
        samples[:] = [before := sys.getallocatedblocks()]
        run_attempt(*attempt)
        objects[title] = samples[0] - before

    monkeypatch.setattr(MadeUpRouter, "_for", sampling)
    small, large = (
        ControlTasks(MadeUpJob(tmp_path / str(tasks), tasks, tasks, 256 << 20), measure)
        for tasks in (1, TASKS)
    )
    small.run()  # this one also pays for the imports
    large.run()
    assert objects.keys() >= {"seal of the merges", "plan after a lost merge"}
    assert not {t: n // TASKS for t, n in objects.items() if n > MOST_OBJECTS[t.split()[0]] * TASKS}
    assert max(large.manifest_sizes) < max(small.manifest_sizes) + TASKS
    assert large.largest_file < 200 * TASKS
