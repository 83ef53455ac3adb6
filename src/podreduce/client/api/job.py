"""`mr.Job`, the class with which users build a job and start it.

A job is a handle on the last node of a graph of steps. Methods such as `then` and `join` run
nothing: each returns a new job whose node points back to the earlier ones. `test`, `preview`, `run`
and `submit` run the graph.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO, Unpack, cast, get_args

from podreduce.client.api.tracebacks import WithoutOurFrames
from podreduce.job import joins, numbering
from podreduce.job.aggregates import Aggregate
from podreduce.job.graph import JobDefinition
from podreduce.job.loops import checked_rounds
from podreduce.job.nodes import LoopEnd, LoopStart, Node
from podreduce.job.step import DependsOn, Mapper, Pair, Reducer, Step, checked_dependencies

if TYPE_CHECKING:  # every task loads this module, and needs none of these
    from podreduce.client.api.options import Inputs, Location, Options, PreviewOptions
    from podreduce.client.api.result import Result
    from podreduce.client.api.running import SubmittedJob
    from podreduce.client.api.trial import Pairs


class Job(JobDefinition):
    """A graph of map and reduce steps. It represents the pairs that it will produce.

    `map(key, value)` and `reduce(key, values)` yield pairs. `map` may be a dict whose keys are
    inputs' names or earlier jobs. `reduce` may be `sum`, `min`, `max`, an aggregate of `mr.agg` or
    a dict of those. `combine` is a `reduce` that may run on the map side. Keys with equal
    `partition_by(key)` go to one part; a key's values arrive in `sort_values_by(value)` order; with
    `total_order`, keys ascend across the parts too. `read(path, file)` yields the pairs of a format
    of your own, and `write(pairs, file)` writes a part, whose name ends in `suffix`. `schema` is
    for Parquet output. The step's functions find the pairs of each job in `side` as a dict in
    `mr.side`. `depends_on` lists paths, URLs and plain strings; when one changes, the cache and
    `resume` run the step again. `name` names the step in counters, messages and `spec.steps`.
    """

    def __init__(
        self,
        map: "Mapper | Mapping[Any, Mapper | None] | None" = None,
        *,
        combine: Reducer | None = None,
        reduce: Reducer | Mapping[Any, Aggregate] | None = None,
        partition_by: Callable[[Any], Any] | None = None,
        sort_values_by: Callable[[Any], Any] | None = None,
        total_order: bool = False,
        reducers: int | None = None,
        read: Callable[[str, BinaryIO], Iterable[Pair]] | None = None,
        schema: Any = None,
        write: Callable[[Iterator[Pair], BinaryIO], object] | None = None,
        suffix: str = "",
        side: "Mapping[str, Job] | None" = None,
        depends_on: DependsOn = (),
        name: str | None = None,
    ) -> None:
        step = Step(
            map=map,
            combine=combine,
            reduce=cast(Reducer, reduce),  # a step makes one aggregate of a dict
            partition_by=partition_by,
            sort_values_by=sort_values_by,
            total_order=total_order,
            reducers=reducers,
            read=read,
            schema=schema,
            write=write,
            suffix=suffix,
            depends_on=checked_dependencies(depends_on),
        )
        self._end_with(step, name, None, side)
        self.defined_in = _calling_module()

    def then(
        self,
        map: Mapper | None = None,
        *,
        combine: Reducer | None = None,
        reduce: Reducer | Mapping[Any, Aggregate] | None = None,
        partition_by: Callable[[Any], Any] | None = None,
        sort_values_by: Callable[[Any], Any] | None = None,
        total_order: bool = False,
        reducers: int | None = None,
        schema: Any = None,
        write: Callable[[Iterator[Pair], BinaryIO], object] | None = None,
        suffix: str = "",
        side: "Mapping[str, Job] | None" = None,
        depends_on: DependsOn = (),
        name: str | None = None,
    ) -> "Job":
        """This job with one more step, which takes what `Job` takes and maps this one's pairs."""
        step = Step(
            map=map,
            combine=combine,
            reduce=cast(Reducer, reduce),
            partition_by=partition_by,
            sort_values_by=sort_values_by,
            total_order=total_order,
            reducers=reducers,
            schema=schema,
            write=write,
            suffix=suffix,
            depends_on=checked_dependencies(depends_on),
        )
        if isinstance(step.map, Mapping):
            raise TypeError(
                "then() reads only this job's pairs, so it takes no dict; to read more, write "
                "mr.Job(map={job: f, ...})"
            )
        longer = object.__new__(type(self))
        longer._end_with(step, name, self, side)
        longer.defined_in = _calling_module()
        return longer

    def also(self, **outputs: "Job") -> "Job":
        """This job, with the pairs of other jobs going to the named outputs of these names."""
        _require_jobs("also", outputs)
        further = [(name, job._node) for name, job in outputs.items()]
        return self._representing(self._node, outputs.values(), further)

    def join(
        self,
        right: "Job",
        on: Callable[[Any, Any], Any] | None = None,
        *,
        how: joins.How | None = None,
        name: str | None = None,
    ) -> "Job":
        """`(key, (value, matches))` for each pair of this job, in its order.

        `matches` lists the values of `right` under that key, or under `on(key, value)`, and may be
        empty. With `how="inner"` it gives `(key, (value, match))` for each match. `"semi"` gives
        the pairs that have a match as they are, and `"anti"` those that have none. This job's
        values are never shuffled.
        """
        _require_jobs("join", {"right": right})
        if not (on is None or callable(on)):
            raise TypeError(f"on must be a function of a key and a value, not {on!r}")
        if how not in (None, *get_args(joins.How)):
            raise ValueError(
                f"how is 'inner', 'semi' or 'anti', not {how!r}; left out, it keeps every pair of "
                "the left side, with the list of its matches"
            )
        left, right_node, has_values = self._node, right._node, how in (None, "inner")
        if right_node is left:  # a dict cannot have it twice
            right_node = Node(Step(), after=left, role="copy")
        right_map = joins.RIGHT_WITH_VALUES if has_values else joins.RIGHT_KEYS_ONLY
        # `job/joins.py` describes these steps. They rely on the right side being first here.
        maps: dict[Node, Mapper] = {right_node: right_map, left: joins.LeftKeyMapper(on)}
        reply = joins.replying if has_values else joins.replying_whether
        keys = Node(Step(map=maps, reduce=reply), role="keys")
        back = Node(Step(spreads=True), after=keys, role="back")  # a sort by place
        joined = Node(Step(map=joins.FinalJoinMapper(on, right_node, back, how)), name, left)
        return self._representing(joined, [right])

    def repeat(
        self,
        body: "Callable[[Job], Job]",
        times: int | None = None,
        *,
        until_zero: str | None = None,
        at_most: int | None = None,
        name: str | None = None,
    ) -> "Job":
        """The pairs of the last round. `body(job)` is called once, and builds a round on `job`.

        There are `times` rounds, or as many as it takes until one adds nothing to the counter
        `until_zero`. If `at_most` rounds do not get there, the job fails with `NotConverged`.
        """
        if not (rounds := checked_rounds(times, until_zero, at_most)):
            return self
        start = LoopStart(self._node, name, rounds, until_zero)
        last = body(self._representing(start))
        if not isinstance(last, Job):
            raise TypeError(f"repeat's body must return a job, not {last!r}")
        if any(start in each.loops for each in last._also.values()):
            raise ValueError("also() cannot take the pairs of one round; write them with mr.emit")
        return self._representing(LoopEnd(start, last._node), [last])

    def numbered(self, *, name: str | None = None) -> "Job":
        """`(n, (key, value))` for each pair, in order, with `n` from 0."""
        return self._representing(Node(Step(map=numbering.Numbering()), name, self._node))

    def shuffled(self, seed: int | str, *, name: str | None = None) -> "Job":
        """The same pairs in a random order, which only the seed and their present order decide."""
        if not isinstance(seed, int | str):
            raise TypeError(f"a seed is an int or a str, not {seed!r}")
        step = Step(map=numbering.Shuffling(seed), reduce=numbering.unwrapped, spreads=True)
        return self._representing(Node(step, name, self._node))

    def _representing(
        self, node: Node, others: "Iterable[Job]" = (), outputs: Iterable[tuple[str, Node]] = ()
    ) -> "Job":
        """A job for `node`, with `outputs` and the named outputs of this job and `others`."""
        inherited = (each for job in (self, *others) for each in job._also.items())
        job = object.__new__(type(self))
        JobDefinition.__init__(job, node, [*inherited, *outputs])
        job.defined_in = _calling_module()
        return job

    def _end_with(
        self, step: Step, name: str | None, after: "Job | None", side: "Mapping[str, Job] | None"
    ) -> None:
        _require_jobs("side", side := {} if side is None else side)
        earlier = [*filter(None, [after]), *side.values()]
        if isinstance(step.map, Mapping):
            earlier += [key for key in step.map if isinstance(key, Job)]
            if step.read and not any(isinstance(key, str) for key in step.map):
                raise TypeError("read is for the files of inputs, and this step reads none")
            step = replace(step, map=_by_node(step.map))
        nodes = {key: job._node for key, job in side.items()}
        node = Node(step, name, after._node if after else None, nodes)
        super().__init__(node, (each for job in earlier for each in job._also.items()))

    def test(
        self,
        pairs: Iterable[Pair] | Mapping[str, Iterable[Pair]],
        params: Mapping[str, str] | None = None,
        reducers: int = 1,
        until: str | None = None,
    ) -> "Pairs":
        """Run in this process on the pairs that `map` gets, or a dict of them by input name.

        The parts of `reducers` follow one another, as a later step would get them. With `until`,
        the pairs are those of that step.
        """
        from podreduce.client.api.in_process import run_in_process

        with WithoutOurFrames():
            return run_in_process(self.steps, pairs, params or {}, reducers, until)

    def preview(
        self, inputs: "Inputs", limit: int = 20, **options: "Unpack[PreviewOptions]"
    ) -> "Pairs":
        """Run on this machine on the first `limit` records of each input, and return the pairs.

        It takes the options of `run`, but writes to none of the outputs that they name.
        """
        from podreduce.client.local.launching import starting_early

        with WithoutOurFrames(), starting_early(f"{inputs} {options}"):
            from podreduce.client.api.trial import previewed

            return previewed(self, inputs, {**options, "limit": limit})

    def run(
        self,
        inputs: "Inputs",
        output: "Location",
        *,
        name: str = "job",
        resume: bool = False,
        keep_finished: bool = False,
        **options: "Unpack[Options]",
    ) -> "Result":
        """Run on this machine. Options are the spec's fields in snake case, and the flags.

        With `resume`, it continues the unfinished run to that output, if there is one.
        """
        from podreduce.client.local.launching import starting_early

        with WithoutOurFrames(), starting_early(f"{inputs} {output} {options}"):
            from podreduce.client.api.arguments import spec_for
            from podreduce.client.api.running import run_here, stopping_on_sigterm
            from podreduce.client.resuming import Resuming

            with stopping_on_sigterm(), spec_for(self, inputs, output, options) as spec:
                return run_here(spec, name, Resuming(resume, keep_finished))

    def submit(
        self,
        inputs: "Inputs",
        output: "Location",
        *,
        name: str | None = None,
        namespace: str | None = None,
        context: str | None = None,
        resume: bool = False,
        keep_finished: bool = False,
        **options: "Unpack[Options]",
    ) -> "SubmittedJob":
        """Create a MapReduceJob, and return a handle with `wait(timeout=)` and `cancel()`.

        With `resume`, it continues the unfinished job of that `name`, if there is one.
        """
        from podreduce.client.api.arguments import spec_for
        from podreduce.client.api.running import SubmittedJob
        from podreduce.client.cluster.submission import submit
        from podreduce.client.resuming import Resuming

        with WithoutOurFrames(), spec_for(self, inputs, output, options) as spec:
            resuming = Resuming(resume, keep_finished)
            return SubmittedJob(
                submit(spec, name=name, namespace=namespace, context=context, resuming=resuming)
            )

    def __repr__(self) -> str:
        from podreduce.client.display.steps import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from podreduce.client.display.notebook import of_job

        return of_job(self)


def _require_jobs(role: str, jobs: object) -> None:
    if not isinstance(jobs, Mapping):
        raise TypeError(f"{role} takes a dict of names and jobs, not {jobs!r}")
    for name, job in jobs.items():
        if not (name and isinstance(name, str) and isinstance(job, Job)):
            raise TypeError(f"{role} takes names and jobs, not {name!r} and {job!r}")


def _by_node(mappers: Mapping[Any, Mapper | None]) -> dict[str | Node, Mapper | None]:
    for key in mappers:
        if not isinstance(key, str | Job):
            raise TypeError(f"a key of map is an input's name or a job, not {key!r}")
    found = {key._node if isinstance(key, Job) else key: each for key, each in mappers.items()}
    if len(found) < len(mappers):
        raise ValueError("two keys of map represent the same pairs; give one of them a .then()")
    if not found:
        raise ValueError("map is an empty dict, so the step would read nothing")
    return found


def _calling_module() -> str:
    """The name of the nearest module on the call stack that is outside this package."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))
