"""The places that the dashboard lists jobs from."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from podreduce.client.views.job import JobView
from podreduce.spec.status import JobStatus


class ListedJob(NamedTuple):
    """One row in the dashboard's list of jobs."""

    key: str  # identifies the job in its catalog
    name: str
    output: str
    status: JobStatus


class Listing(NamedTuple):
    """A catalog's jobs, with notes on whatever could not be listed."""

    jobs: Sequence[ListedJob]
    notes: Sequence[str] = ()


class Catalog(Protocol):
    """A source of jobs for the dashboard: a namespace, or a folder of local runs."""

    @property
    def title(self) -> str: ...

    def listing(self) -> Listing: ...

    def job(self, key: str) -> JobView:
        """Raises a `JobError` whose reason is `NotFound` if there is none."""

    def close(self) -> None: ...
