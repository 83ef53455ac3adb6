"""Which jobs a dashboard shows."""

import os
import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from podreduce.cli.dashboard.catalog import Catalog
from podreduce.cli.dashboard.local_runs import LocalRuns
from podreduce.common.urls import cannot_be_a_name, location
from podreduce.errors import JobError


class Address(NamedTuple):
    """The name of a catalog, and a job's key in it."""

    source: str
    key: str


class Site(NamedTuple):
    """The catalogs that one dashboard serves, by name."""

    sources: Mapping[str, Catalog]
    only: Address | None = None  # the one job that was asked for

    def close(self) -> None:
        for source in self.sources.values():
            source.close()


def open_site(target: str | None, namespace: str | None, context: str | None) -> Site:
    """Opens the catalogs for `target`. A missing target fails now, before any page is served."""
    if target is None:
        return Site({"cluster": _cluster_jobs(namespace, context), "local": LocalRuns(os.getcwd())})

    is_path = cannot_be_a_name(target)
    if is_path or not (namespace or context):
        folder, name = posixpath.split(location(target))
        if posixpath.basename(folder) == "_podreduce":  # one run to a table, by its working folder
            folder, name = posixpath.dirname(folder), f"_podreduce/{name}"
        runs = LocalRuns(folder, only=name)
        if is_path or runs.listing().jobs:
            return _site_of("local", runs, name)
    try:
        return _site_of("cluster", _cluster_jobs(namespace, context), target)
    except JobError as error:
        if namespace or context:
            raise
        message = f"{target} is not the output of a run in this folder. {error}"
        raise JobError(error.reason, message) from None


def _site_of(name: str, source: Catalog, key: str) -> Site:
    try:
        source.job(key)
    except BaseException:
        source.close()
        raise
    return Site({name: source}, Address(name, key))


def _cluster_jobs(namespace: str | None, context: str | None) -> Catalog:
    # Imported late, so that looking at a local run does not wait for the Kubernetes client.
    from podreduce.cli.dashboard.cluster_jobs import ClusterJobs
    from podreduce.client.cluster.connection import Cluster

    return ClusterJobs(lambda: Cluster(namespace=namespace, context=context))
