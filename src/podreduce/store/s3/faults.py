"""What a failed request means, and how long to keep trying."""

import random
from time import monotonic, sleep
from xml.etree import ElementTree

from podreduce.errors import Changed, NotFound, Unavailable
from podreduce.store.s3.settings import storage_error

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 5

_TRANSIENT_CODES = {
    "BadDigest",
    "IDPCommunicationError",
    "IncompleteBody",
    "InternalError",
    "OperationAborted",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
    "Throttling",
    "XAmzContentSHA256Mismatch",
}
_ADVICE = {
    "ExpiredToken": "renew AWS_SESSION_TOKEN and its keys",
    "InvalidAccessKeyId": "check AWS_ACCESS_KEY_ID",
    "NoSuchBucket": "check the bucket's name, or create it",
    "RequestTimeTooSkewed": "check this machine's clock",
    "SignatureDoesNotMatch": "check AWS_SECRET_ACCESS_KEY",
}
_GARAGES_REFUSALS = {
    "Forbidden: No such key": "InvalidAccessKeyId",
    "Forbidden: Invalid signature": "SignatureDoesNotMatch",
}


class Fault(Exception):
    """One try failed. `status` is 0 if no whole answer came."""

    def __init__(
        self, endpoint: str, cause: str, status: int = 0, code: str = "", region: str = ""
    ) -> None:
        super().__init__(cause)
        self.endpoint = endpoint
        self.status = status
        self.code = code
        self.region = region  # the bucket's, if the answer names it

    @classmethod
    def answered(
        cls, endpoint: str, status: int, error: ElementTree.Element, region: str = ""
    ) -> "Fault":
        code = error.findtext(".//{*}Code", "")[:100]
        message = " ".join(error.findtext(".//{*}Message", "").split())[:300].rstrip(".")
        for words, usual_code in _GARAGES_REFUSALS.items():
            if message.startswith(words):
                code, message = usual_code, words  # the rest quotes the key
        cause = f"{code}: {message}" if code else f"HTTP status {status}"
        return cls(endpoint, cause, status, code, region)

    @property
    def is_transient(self) -> bool:
        is_server_error = self.status >= 500 and self.status != 501
        return is_server_error or self.status in (0, 408, 429) or self.code in _TRANSIENT_CODES

    def explained(self, url: str) -> Exception:
        if self.code == "NoSuchKey":
            return NotFound(f"{url} does not exist")
        if self.code in ("NoSuchUpload", "InvalidPart"):
            return NotFound(f"the pending upload of {url} does not exist")
        if self.status == 412:
            return Changed(f"{url} has changed")
        advice = f"; {_ADVICE[self.code]}" if self.code in _ADVICE else ""
        return storage_error(f"{self.endpoint} refused a request for {url}: {self}{advice}")


class Backoff:
    """Paces the tries of one call, until `retry_timeout` seconds after its first fault."""

    def __init__(self, url: str, retry_timeout: float) -> None:
        self._url = url
        self._retry_timeout = retry_timeout
        self.reset()

    def reset(self) -> None:
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE_SECONDS

    def wait(self, fault: Fault) -> None:
        """Return when it is time for another try, or raise if there should be none."""
        if not fault.is_transient:
            raise fault.explained(self._url) from None
        if self._deadline is None:
            self._deadline = monotonic() + self._retry_timeout
        left = self._deadline - monotonic()
        if left <= 0:
            raise Unavailable(
                f"{fault.endpoint} was unavailable for {self._retry_timeout:g} s "
                f"({self._url}): {fault}"
            ) from None
        # Not the shared generator, which the user's code may have seeded.
        sleep(min(left, self._pause * random.SystemRandom().uniform(0.5, 1)))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
