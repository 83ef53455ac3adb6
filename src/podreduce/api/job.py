"""A job, as users write it."""

import copy
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from podreduce.model.step import JobDefinition, Mapper, Pair, Reducer, Step
from podreduce.outputs.result import Result
from podreduce.spec.limits import MAX_STEPS

if TYPE_CHECKING:
    from podreduce.api.arguments import Inputs, Location
    from podreduce.api.trial import Pairs
    from podreduce.client import Handle


class Job(JobDefinition):
    """One or more steps of map and reduce.

    `map(key, value)` and `reduce(key, values)` yield pairs. `map` may be a dict of input name to
    function, and `reduce` may be `sum`, `min` or `max`. `combine` is a `reduce` that may run on
    the map side. Keys with equal `partition_by(key)` go to one part; a key's values arrive in
    `sort_values_by(value)` order; with `total_order`, keys ascend across the parts too.
    `read(path, file)` yields the pairs of a format of your own; `schema` is for Parquet output.
    """

    def __init__(
        self,
        map: Mapper | Mapping[str, Mapper | None] | None = None,
        *,
        combine: Reducer | None = None,
        reduce: Reducer | None = None,
        partition_by: Callable[[Any], Any] | None = None,
        sort_values_by: Callable[[Any], Any] | None = None,
        total_order: bool = False,
        reducers: int | None = None,
        read: Callable[[str, BinaryIO], Iterable[Pair]] | None = None,
        schema: Any = None,
    ) -> None:
        first = Step(
            map=map,
            combine=combine,
            reduce=reduce,
            partition_by=partition_by,
            sort_values_by=sort_values_by,
            total_order=total_order,
            reducers=reducers,
            read=read,
            schema=schema,
        )
        self.steps = (first,)
        self.defined_in = _calling_module()

    def then(self, map: Mapper | None = None, **functions: Any) -> "Job":
        """This job with one more step, which takes what `Job` takes and maps this one's pairs."""
        step = Step(map=map, **functions)
        if step.read or isinstance(step.map, Mapping):
            raise TypeError("only the first step reads inputs, so only it takes read or a dict")
        if len(self.steps) >= MAX_STEPS:
            raise ValueError(f"a job has at most {MAX_STEPS} steps; chain jobs over pairs files")
        longer = copy.copy(self)
        longer.steps, longer.defined_in = (*self.steps, step), _calling_module()
        return longer

    def test(
        self,
        pairs: Iterable[Pair] | Mapping[str, Iterable[Pair]],
        params: Mapping[str, str] | None = None,
        reducers: int = 1,
    ) -> "Pairs":
        """Run in this process on the pairs that `map` gets, or a dict of them by input name.

        The parts of `reducers` follow one another, as a later step would get them.
        """
        from podreduce.api.in_process import run_in_process

        return run_in_process(self.steps, pairs, params or {}, reducers)

    def preview(self, inputs: "Inputs", limit: int = 20, **options: Any) -> "Pairs":
        """Run on this machine on the first `limit` records of each input, and return the pairs.

        It takes the options of `run`, but writes to none of the outputs that they name.
        """
        from podreduce.api.trial import previewed

        return previewed(self.run, self.steps[-1].schema, inputs, {**options, "limit": limit})

    def run(self, inputs: "Inputs", output: "Location", **options: Any) -> Result:
        """Run on this machine. Options are the spec's fields in snake case."""
        from podreduce.api.arguments import spec_for
        from podreduce.local.runner import run

        name = options.pop("name", "job")
        with spec_for(self, inputs, output, options) as spec:
            return run(
                spec,
                name,
                folder=Path(str(spec.code.bundle)).parent,
                on_log=lambda task, text: print(text, end="", file=sys.stderr),
            )

    def submit(
        self,
        inputs: "Inputs",
        output: "Location",
        *,
        name: str | None = None,
        namespace: str | None = None,
        context: str | None = None,
        **options: Any,
    ) -> "Handle":
        """Create a MapReduceJob, and return a handle with `wait(timeout=)` and `cancel()`."""
        from podreduce.api.arguments import spec_for
        from podreduce.client import submit

        with spec_for(self, inputs, output, options) as spec:
            return submit(spec, name=name, namespace=namespace, context=context)


def _calling_module() -> str:
    return str(sys._getframe(2).f_globals.get("__name__"))
