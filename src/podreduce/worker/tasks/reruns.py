"""What a plan does for `--resume`: finding out whether the job is still the one that was planned.

The revision then holds all of a command, and the job must end as a fresh run of that command would.
Fingerprints tell which stages a change of code, side files or params spoils. Any other change that
matters gives other shards or other parts, so the job is planned afresh, in the same working folder.

Every plan stores its spec. A rerun is compared with that, and later plans read the rerun's own.
"""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from podreduce.common.urls import is_web
from podreduce.errors import JobError, NotFound, OutputLost
from podreduce.io.formats.records import Piece, Source
from podreduce.io.inputs.listing import shown_path
from podreduce.io.inputs.shards import Shard
from podreduce.spec.names import owner_name
from podreduce.spec.protocol import PLAN_STAGE
from podreduce.spec.task_spec import InputSpec, OutputSpec, TaskSpec
from podreduce.storage.documents import Document, Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.commits import stored_intents
from podreduce.workdir.plan import Graph, Plan
from podreduce.workdir.shards import read_shards
from podreduce.worker.tasks.sharding import Sharder

_File = tuple[str, object]  # what `map` calls it, and all else that decides its records


class _StoredSpec(Document, frozen=True, kw_only=True):
    spec: TaskSpec


def is_rerun(workdir: Workdir) -> bool:
    revising = workdir.assignment.revising
    return bool(revising and revising.is_rerun)


def store_spec(workdir: Workdir, spec: TaskSpec) -> None:
    save(workdir.store, workdir.scratch.spec(workdir.uid), _StoredSpec(spec=spec))


def spec_in_force(workdir: Workdir, given: TaskSpec) -> TaskSpec:
    """The spec that the master has given, unless an earlier rerun has replaced it."""
    if is_rerun(workdir) or not workdir.assignment.rerun:
        return given
    try:
        stored = _stored_spec(workdir, workdir.assignment.rerun)
    except OutputLost:
        message = "The job's working data is gone, and with it what --resume had changed."
        raise JobError("CodeMissing", message) from None
    return replace(
        stored, code=given.code, variables=given.variables, has_env_from=given.has_env_from
    )


def _stored_spec(workdir: Workdir, plan_uid: str) -> TaskSpec:
    try:
        return load(workdir.store, workdir.scratch.spec(plan_uid), _StoredSpec).spec
    except (NotFound, Unreadable) as error:
        raise OutputLost(str(error), (), PLAN_STAGE) from None


def require_same_folders(workdir: Workdir, plan: Plan, spec: TaskSpec) -> None:
    """A commit that has begun may have half replaced its folders, so the next must finish them."""
    old, new = ({n: o.path for n, o in each.outputs.items()} for each in (plan, spec))
    if old != new and stored_intents(workdir):
        raise JobError("InvalidSpec", "Its commit has begun, so its named outputs must stay.")


def changed_option(
    workdir: Workdir, plan: Plan, spec: TaskSpec, outputs: dict[str, OutputSpec]
) -> str | None:
    """Names an option that no finished task outlives. Raises `OutputLost` if none can be told."""
    old = _options(_stored_spec(workdir, plan.uid), plan.outputs)
    new = _options(spec, outputs)
    return next((f"{name} changed" for name in new if old[name] != new[name]), None)


def _options(spec: TaskSpec, outputs: dict[str, OutputSpec]) -> dict[str, object]:
    return {
        "the inputs or their options": [
            replace(each, path=None, paths_from=None, near={}) for each in spec.inputs
        ],
        "the outputs or their options": {
            name: replace(each, overwrite=False) for name, each in outputs.items()
        },
        "the number of reducers": spec.reducers,
        "the split size": spec.split_size,
        "the cache": spec.cache and (spec.cache.path, spec.cache.refresh),
    }


def changed_file(workdir: Workdir, plan: Plan, spec: TaskSpec, sharder: Sharder) -> str | None:
    """Lists the inputs again, and says how they or their cuts differ from those of the plan."""
    graph = Graph(plan.steps)
    for action in graph.actions:
        if action.kind == "map" and (edge := graph.edge(action)).step is None:
            if edge.split_size != sharder.own_split_size(action):
                return f"the split size of {owner_name(graph.label(action))} changed"
            given, now = [spec.inputs[each] for each in edge.inputs], sharder.listed(action)
            shards = read_shards(workdir, plan.uid, action).shards
            old = list(_files(given, edge.sources, shards))
            if old != (new := list(_files(given, now.sources, now.shards))):
                return _difference(old, new)
    return None


def _files(
    given: Sequence[InputSpec], sources: Sequence[Source], shards: Iterable[Shard]
) -> Iterator[_File]:
    """Where a file is stored does not count, since `submit` uploads it anew each time."""

    def identity(numbered: tuple[int, Piece]) -> _File:
        position, piece = numbered
        name = piece.url if is_web(piece.url) else posixpath.basename(piece.url)
        shown = piece.shown or shown_path(sources[position], piece.url)
        return shown, (position, name, piece.etag)

    stored = (shard for shard in shards if given[shard.input].text is None)
    pieces = ((shard.input, piece) for shard in stored for piece in shard.pieces)
    for (shown, version), group in groupby(pieces, identity):
        yield shown, (version, sum(piece.size for _, piece in group))


def _difference(old: list[_File], new: list[_File]) -> str:
    before, after = dict(old), dict(new)
    for name in (*after, *before):
        if before.get(name) != after.get(name):
            how = "is new" if name not in before else "changed" if name in after else "is gone"
            return f"the input {name} {how}"
    return "the list of input files changed"
