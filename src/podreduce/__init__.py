"""MapReduce for Python, Kubernetes and S3.

>>> import podreduce as mr
>>> def words(path, line):
...     for word in line.split():
...         yield word, 1
>>> mr.Job(map=words, reduce=sum).test([("a.txt", "to be or not to be")])
[('be', 2), ('not', 1), ('or', 1), ('to', 2)]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from podreduce.errors import JobFailed

if TYPE_CHECKING:
    from podreduce import agg
    from podreduce.client.api.components import components
    from podreduce.client.api.job import Job
    from podreduce.client.api.result import Result, read_pairs
    from podreduce.job.mappers import batched, concurrent, per_task, tables
    from podreduce.job.runtime import count, emit, params
    from podreduce.job.side_inputs import side

__all__ = [
    "Job",
    "JobFailed",
    "Result",
    "agg",
    "batched",
    "components",
    "concurrent",
    "count",
    "emit",
    "params",
    "per_task",
    "read_pairs",
    "side",
    "tables",
]

# Imported on first use: the operator lives in this distribution too, and needs none of them.
_HOMES = {
    "Job": "podreduce.client.api.job",
    "Result": "podreduce.client.api.result",
    "components": "podreduce.client.api.components",
    "count": "podreduce.job.runtime",
    "emit": "podreduce.job.runtime",
    "params": "podreduce.job.runtime",
    **dict.fromkeys(("batched", "concurrent", "per_task", "tables"), "podreduce.job.mappers"),
    "read_pairs": "podreduce.client.api.result",
    "side": "podreduce.job.side_inputs",
}


def _import_on_first_use(name: str) -> Any:
    if name == "agg":
        return import_module("podreduce.agg")
    if name not in _HOMES:
        raise AttributeError(f"podreduce has no {name!r}; it has {', '.join(__all__)}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = _import_on_first_use
