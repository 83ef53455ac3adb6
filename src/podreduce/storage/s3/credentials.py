"""Finding S3 credentials: plain keys, or else whatever botocore finds, as the AWS CLI would.

The node's metadata service is asked only if PODREDUCE_METADATA_CREDENTIALS is "true", so that a job
does not get its node's rights by accident.
"""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Protocol, Self

import msgspec

from podreduce.common import tracer
from podreduce.errors import storage_error
from podreduce.storage.s3.faults import Fault
from podreduce.storage.s3.settings import S3Settings

SHARED_FILE_VARIABLE = "PODREDUCE_CREDENTIALS_FILE"  # where a local run's master keeps its keys

_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_MOST_REFUSALS = 4  # STS now and then refuses a good token
_RETRIED_REFUSALS = ("InvalidIdentityToken", "container-role", "Unable to parse response")
_AMAZON = re.compile(r"https://s3(\.[a-z]{2}(-[a-z]+)+-\d)?\.amazonaws\.com(\.cn)?")
_IDENTITY = ("AWS_", "HOME", "PODREDUCE_METADATA_CREDENTIALS", SHARED_FILE_VARIABLE)
_TOKEN = re.compile(r"eyJ[\w.-]+")  # a refusal may quote it

# All stores of a process share a sign-in, which may have cost its user an MFA code.
_sign_ins: dict[object, "BotocoreProvider"] = {}
os.register_at_fork(after_in_child=_sign_ins.clear)


class Credentials:
    """The keys that sign a request. Keys that never change are their own `Provider`."""

    def __init__(self, access_key: str, secret_key: str, session_token: str) -> None:
        self.access_key = access_key
        self.secret_key = secret_key
        self.session_token = session_token

    def retrieve(self) -> Self:
        return self


class Provider(Protocol):
    """A source of credentials, which is asked before each request."""

    def retrieve(self) -> Credentials: ...


def find_credentials(identity: S3Settings, store: S3Settings) -> Provider:
    """The credentials of `identity`, for the endpoint in `store`.

    `store` may come from a Secret that someone else wrote, so a session token is sent only to an
    endpoint that `identity` names too.
    """
    found = _find(identity, store.endpoint("s3"))
    return found if _is_own_choice(identity, store) else _WithoutToken(found, store.endpoint("s3"))


def _is_own_choice(identity: S3Settings, store: S3Settings) -> bool:
    own, endpoint = identity.endpoint("s3"), store.endpoint("s3")
    is_same_service = own == endpoint or all(map(_AMAZON.fullmatch, (own, endpoint)))
    return is_same_service and identity.get("PODREDUCE_CA_PEM") == store.get("PODREDUCE_CA_PEM")


class _WithoutToken:
    """Refuses credentials with a session token, which unlike a secret key is sent to the server."""

    def __init__(self, provider: Provider, endpoint: str) -> None:
        self._provider = provider
        self._endpoint = endpoint

    def retrieve(self) -> Credentials:
        if (credentials := self._provider.retrieve()).session_token:
            raise storage_error(
                f"the storage Secret has no keys, and would have your own session token sent to "
                f"{self._endpoint}; if you trust that store, set AWS_ENDPOINT_URL to it yourself, "
                "and PODREDUCE_CA_PEM too if the Secret has one"
            )
        return credentials


def _find(settings: S3Settings, endpoint: str) -> Provider:
    keys = [settings.get(name) for name in _KEY_VARIABLES]
    if keys[0] or keys[1]:
        return _plain_keys(keys)
    who = frozenset(item for item in settings.values.items() if item[0].startswith(_IDENTITY))
    provider = _sign_ins.get((who, endpoint)) or BotocoreProvider(settings, endpoint)
    return _sign_ins.setdefault((who, endpoint), provider)


def own_sign_in(variables: Mapping[str, str]) -> "BotocoreProvider | None":
    """The source of this process's keys, unless they are plain ones in the variables."""
    settings = S3Settings(variables)
    found = _find(settings, settings.endpoint("s3"))
    return found if isinstance(found, BotocoreProvider) else None


def _plain_keys(keys: list[str]) -> Credentials:
    for name, value in zip(_KEY_VARIABLES, keys, strict=True):
        if not value and name != "AWS_SESSION_TOKEN":
            raise storage_error(f"{name} is not set, though the other key is")
        # These two go into headers, and a refused header is quoted in its error.
        if name != "AWS_SECRET_ACCESS_KEY" and not (value.isascii() and value.isprintable()):
            raise storage_error(f"{name} holds a line break or a character outside ASCII")
    return Credentials(*keys)


class BotocoreProvider:
    """Credentials from botocore's chain, renewed when they expire.

    Besides the profile, botocore reads this process's own environment.
    """

    def __init__(self, settings: S3Settings, endpoint: str) -> None:
        self._may_use_metadata = settings.is_on("PODREDUCE_METADATA_CREDENTIALS")
        self._shared_file = settings.get(SHARED_FILE_VARIABLE)
        self._new_session = settings.new_session
        self._endpoint = endpoint
        self._region = settings.region or "us-east-1"
        self._lock = threading.Lock()
        self._found: Any = None
        self._refusals = 0

    def retrieve(self) -> Credentials:
        with suppress(FileNotFoundError), tracer.paused, open(self._shared_file, "rb") as file:
            if "error" in (shared := msgspec.json.decode(file.read())):
                raise storage_error(shared["error"])
            return Credentials(**shared)
        with self._lock, self._explained(), tracer.paused:
            self._found = self._found or self._find()
            keys = self._found.get_frozen_credentials()
            self._refusals = 0
        return _plain_keys([keys.access_key, keys.secret_key, keys.token or ""])

    def expire(self) -> None:
        with self._lock:
            self._found = None

    def _find(self) -> Any:
        session = self._new_session()
        session.set_config_variable("region", self._region)  # botocore does not read AWS_REGION
        chain = session.get_component("credential_provider")
        if not self._may_use_metadata:
            chain.remove("iam-role")
        if found := chain.load_credentials():
            return found
        raise storage_error(
            f"no credentials for {self._endpoint}: set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL if the store is not Amazon's (or "
            "PODREDUCE_PUBLIC_BUCKETS for a public bucket, or PODREDUCE_METADATA_CREDENTIALS=true "
            "for a cloud machine's own role)"
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore import exceptions, parsers

        try:
            yield
        except EOFError:
            self._found = None
            raise storage_error(
                "the AWS profile needs an MFA code, and there is no terminal to ask in; sign in "
                'first, with eval "$(aws configure export-credentials --format env)"'
            ) from None
        except (
            exceptions.BotoCoreError,
            exceptions.ClientError,
            parsers.ResponseParserError,
            OSError,
            ValueError,
            KeyError,
        ) as error:
            self._found = None  # it would repeat this refusal without asking again
            cause = _TOKEN.sub("(the token)", str(error))
            answer = getattr(error, "response", None) or {}
            is_transient = (
                isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)
                or answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500
            )
            may_pass = any(sign in cause for sign in _RETRIED_REFUSALS)
            self._refusals += not is_transient
            if is_transient or (may_pass and self._refusals <= _MOST_REFUSALS):
                raise Fault("the sign-in service", cause) from None
            raise storage_error(f"cannot sign in to {self._endpoint}: {cause}") from None
