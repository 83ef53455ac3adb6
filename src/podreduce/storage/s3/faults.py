"""Classifying S3's errors as transient or permanent, and explaining the permanent ones."""

from xml.etree import ElementTree

from podreduce.errors import Changed, Denied, NotFound, storage_error
from podreduce.storage.backoff import Backoff, RequestFailure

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


class Fault(RequestFailure):
    """One try of a request to S3 failed. `status` is 0 if no complete answer came."""

    def __init__(
        self, endpoint: str, cause: str, status: int = 0, code: str = "", region: str = ""
    ) -> None:
        super().__init__(endpoint, cause)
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
        message = f"{self.server} refused a request for {url}: {self}{advice}"
        return Denied(message) if self.code == "AccessDenied" else storage_error(message)

    def wait_or_raise(self, url: str, backoff: Backoff) -> None:
        if not self.is_transient:
            raise self.explained(url) from None
        backoff.wait(self)
