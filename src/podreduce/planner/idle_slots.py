"""Noticing that a stage's few tasks ran long while slots stood idle."""

from collections.abc import Mapping

from podreduce.planner.settings import Settings
from podreduce.spec.names import owner_name
from podreduce.workdir.counters import Counters
from podreduce.workdir.manifest import Manifest

LONG_SECONDS = 10.0


def idle_warnings(
    manifest: Manifest, seconds: Mapping[str, float], settings: Settings, counters: Counters
) -> list[str]:
    """`seconds` are those of the stage's slowest task, by function.

    More tasks would not speed up a function that waits for its rate limit, or one whose calls
    backups can share. So the time of those does not count.
    """
    exempt = counters.rate_limited | counters.shared
    seconds = {name: each for name, each in seconds.items() if name not in exempt}
    stage, graph = manifest.stage, manifest.graph
    if not stage.heads or sum(seconds.values()) <= LONG_SECONDS:
        return []
    parallelism = settings.for_step(graph, stage.heads[0]).parallelism
    if 2 * stage.tasks > parallelism:
        return []
    slowest = max(stage.actions, key=lambda action: seconds.get(graph.function(action), 0))
    option = "splitSize (--split-size)"
    if settings.own_sizing(graph, slowest).split_size:
        option = f"spec.steps.{owner_name(graph.label(slowest))}.splitSize"
    advice = f"Set a smaller {option}, so that it gets more tasks."
    if slowest.kind == "reduce":
        advice = "Give its step more `reducers`."
    elif stage.kind == "reduce" and graph.steps[stage.step].has_own_reducers:
        advice = (
            f"It has as many as {graph.function(stage.heads[0])}, so give that more `reducers`."
        )
    elif slowest in stage.fused:
        advice += " If the step before it gives far more than it reads, give that one `reducers`."
    elif graph.edge(slowest).step is None:
        advice += " A compressed file is not split."
    tasks = f"only {stage.tasks:,} tasks" if stage.tasks > 1 else "only one task"
    return [
        f"{graph.function(slowest)} was slow, and ran in {tasks} though parallelism is "
        f"{parallelism:,}. {advice}"
    ]
