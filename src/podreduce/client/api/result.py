"""`mr.Result` and `mr.read_pairs`: reading a job's outputs from a Python program."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from typing import Any

from podreduce.client.cluster.stores import ClusterStore, open_store
from podreduce.common.urls import absolute, is_remote
from podreduce.io.outputs import result
from podreduce.io.outputs.reading import pairs_at
from podreduce.job.runtime import in_task
from podreduce.storage import Router, Store


@dataclass(frozen=True)
class Result(result.Result):
    """The result of a job that has succeeded: its outputs, counters and warnings."""

    stored_in: ClusterStore | None = field(default=None, repr=False)  # if it ran on a cluster

    def pairs(self, output: str = "") -> Iterator[tuple[Any, Any]]:
        """The pairs of the main output, or of a named one, in order.

        They have the types that the format can store, so `text` and `csv` give strings.
        """
        from podreduce.io.outputs.loading import pairs_in

        with self._open(folder := self._folder_of(output)) as store:
            yield from pairs_in(store, folder, self.uid)

    def to_arrow(self, output: str = "") -> Any:
        """The same pairs as a `pyarrow.Table`, with a row for each. All of it is in memory."""
        from podreduce.io.outputs.loading import table_in

        with self._open(folder := self._folder_of(output)) as store:
            return table_in(store, folder, self.uid)

    def _folder_of(self, output: str) -> str:
        if output and output not in self.outputs:
            named = ", ".join(map(repr, self.outputs)) or "none"
            raise KeyError(f"the job has no output {output!r}; its named outputs are: {named}")
        return self.outputs[output] if output else self.output

    def _open(self, folder: str) -> AbstractContextManager[Store]:
        if self.stored_in and is_remote(folder):
            return self.stored_in.open()
        return nullcontext(Router())

    def _repr_html_(self) -> str:
        from podreduce.client.display.notebook import of_result

        return of_result(self)


def read_pairs(
    path: str | os.PathLike[str], *, namespace: str | None = None, context: str | None = None
) -> Iterator[tuple[Any, Any]]:
    """The pairs that a job wrote in the `pairs` format: a file, a folder or a glob.

    It finds the store as `podreduce cat` does, so it also reads from the cluster's own.
    """
    url = absolute(path)
    with ExitStack() as stack:
        store = Router() if in_task() else stack.enter_context(open_store(url, namespace, context))
        return _closing(pairs_at(store, url), stack.pop_all())


def _closing(pairs: Iterator[tuple[Any, Any]], stack: ExitStack) -> Iterator[tuple[Any, Any]]:
    with stack:
        yield from pairs
