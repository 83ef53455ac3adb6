"""The places that the dashboard lists jobs from."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from podreduce.client.views.job import JobView
from podreduce.spec.status import JobStatus


class ListedJob(NamedTuple):
    key: str  # what its source knows it by
    name: str
    output: str
    status: JobStatus


class Listing(NamedTuple):
    jobs: Sequence[ListedJob]
    notes: Sequence[str] = ()


class Catalog(Protocol):
    """A place where jobs run."""

    @property
    def title(self) -> str: ...

    def listing(self) -> Listing: ...

    def job(self, key: str) -> JobView:
        """Raises a `JobError` whose reason is `NotFound` if there is none."""

    def close(self) -> None: ...
