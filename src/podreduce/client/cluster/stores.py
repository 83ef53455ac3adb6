"""Choosing between the user's own S3 store and the cluster's, for a path that the user gives."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from podreduce.common.urls import is_s3
from podreduce.errors import JobError
from podreduce.storage import Router, Store, StoreError

_RETRY_TIMEOUT = 30
_BUNDLED_BUCKET = "podreduce"
_OWN_STORE_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
)


class ClusterStore(NamedTuple):
    """A reference to the store that a Secret describes. It holds no key, so it may be pickled."""

    namespace: str
    context: str | None
    secret_name: str

    @contextmanager
    def open(self) -> Iterator[Store]:
        from podreduce.client.cluster.connection import Cluster

        with Cluster(self.namespace, self.context) as cluster:
            yield cluster.store_of(self.secret_name)


@contextmanager
def open_store(url: str, namespace: str | None, context: str | None) -> Iterator[Store]:
    """Opens the store that holds `url`, which is normally the user's own.

    It is the cluster's if a namespace or a context is given, or if the user has no AWS settings and
    `url` is in the cluster's bucket.
    """
    own = Router(retry_timeout=_RETRY_TIMEOUT)
    is_asked_for = bool(namespace or context)
    has_own = any(map(os.environ.get, _OWN_STORE_VARIABLES))
    if not is_s3(url) or (has_own and not is_asked_for):
        yield own
        return

    from podreduce.client.cluster.connection import Cluster
    from podreduce.spec.data import Storage

    bucket, secret = url.split("/")[2], Storage().secret_name
    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(Cluster(namespace, context))
            is_theirs = cluster.bucket_of(secret) == bucket
        except (JobError, StoreError):
            if is_asked_for or bucket == _BUNDLED_BUCKET:
                raise
            is_theirs = False
        yield cluster.store_of(secret) if is_theirs or is_asked_for else own
