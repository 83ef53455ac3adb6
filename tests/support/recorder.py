"""A stand-in for S3, for tests in which only the requests matter."""

import pytest

from podreduce.errors import JobError
from tests.support.loopback import Answer


class Recorder:
    def __init__(self):
        self.seen, self.refusals = [], []

    def __call__(self, request):
        self.seen.append(request)
        return self.refusals.pop() if self.refusals else Answer()

    def identity(self):
        """The last request's key, region and session token."""
        headers = self.seen[-1].headers
        key, _, region, *_ = headers["Authorization"].partition("Credential=")[2].split("/")
        return key, region, headers.get("X-Amz-Security-Token")


def refusal(call, *arguments):
    with pytest.raises(JobError) as caught:
        call(*arguments)
    assert caught.value.reason == "StorageError"
    assert "hunter2" not in str(caught.value)
    return str(caught.value)
