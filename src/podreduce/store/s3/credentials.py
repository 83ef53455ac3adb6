"""Who we are to S3. The first of these that is set up is used:

1. AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, with AWS_SESSION_TOKEN if there is one.
2. A web identity: AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN.
3. The keys of the profile in ~/.aws.
4. The container's or the machine's metadata service, only if PODREDUCE_METADATA_CREDENTIALS is
   "true": a job should not come by its node's rights unasked.
"""

import threading
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from time import time
from urllib.parse import urlencode

import urllib3
from minio.credentials.credentials import Credentials
from minio.credentials.providers import IamAwsProvider, Provider, StaticProvider

from podreduce.store.s3.faults import Fault
from podreduce.store.s3.settings import S3Settings, storage_error
from podreduce.store.s3.transport import TIMEOUT, Transport

_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SIGN_IN_OPTIONS = ("role_arn", "sso_session", "sso_start_url", "credential_process")
_RENEW_EARLY_SECONDS = 300


def find_credentials(
    settings: S3Settings, endpoint: str, on_activity: Callable[[], None]
) -> Provider:
    keys = [settings.get(name) for name in _KEY_VARIABLES]
    if keys[0] or keys[1]:
        return _fixed_keys(keys, "")
    if settings.get("AWS_WEB_IDENTITY_TOKEN_FILE"):
        return WebIdentity(settings, on_activity)
    if any(option in settings.profile for option in _SIGN_IN_OPTIONS):
        raise storage_error(
            f"the AWS profile {settings.profile_name!r} signs in through a role, SSO or a program; "
            'first run: eval "$(aws configure export-credentials --format env)"'
        )
    keys = [settings.profile.get(name.lower(), "") for name in _KEY_VARIABLES]
    if keys[0] or keys[1]:
        return _fixed_keys(keys, f" in the AWS profile {settings.profile_name!r}")
    if settings.get("PODREDUCE_METADATA_CREDENTIALS").lower() == "true":
        return _Metadata(on_activity)
    raise storage_error(
        f"no credentials for {endpoint}: set AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL if the store is not Amazon's "
        "(or PODREDUCE_METADATA_CREDENTIALS=true, to use a cloud machine's own role)"
    )


def _fixed_keys(keys: list[str], where: str) -> Provider:
    for name, value in zip(_KEY_VARIABLES, keys, strict=True):
        if not value and name != "AWS_SESSION_TOKEN":
            raise storage_error(f"{name} is not set{where}, though the other key is")
        # These two go into headers, and a refused header is quoted in its error.
        if name != "AWS_SECRET_ACCESS_KEY" and not (value.isascii() and value.isprintable()):
            raise storage_error(f"{name}{where} holds a line break or a character outside ASCII")
    return StaticProvider(keys[0], keys[1], keys[2] or None)


class WebIdentity(Provider):
    """Trades the pod's token for keys. minio's own provider quotes the token in its errors."""

    def __init__(self, settings: S3Settings, on_activity: Callable[[], None]) -> None:
        if not settings.get("AWS_ROLE_ARN"):
            raise storage_error("AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not")
        self._settings = settings
        self._transport = Transport(settings.endpoint("sts"), settings, on_activity)
        self._lock = threading.Lock()
        self._credentials: Credentials | None = None
        self._renew_at = 0.0

    def retrieve(self) -> Credentials:
        with self._lock:
            if self._credentials is None or time() >= self._renew_at:
                self._credentials, expires_at = self._assume_role()
                lifetime = expires_at - time()
                self._renew_at = expires_at - min(_RENEW_EARLY_SECONDS, lifetime / 2)
            return self._credentials

    def expire(self) -> None:
        self._renew_at = 0.0

    def _assume_role(self) -> tuple[Credentials, float]:
        token, role = self._read_token(), self._settings.get("AWS_ROLE_ARN")
        form = {
            "Action": "AssumeRoleWithWebIdentity",
            "Version": "2011-06-15",
            "RoleArn": role,
            "RoleSessionName": self._settings.get("AWS_ROLE_SESSION_NAME") or "podreduce",
            "WebIdentityToken": token,
        }
        body = urlencode(form).encode()
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Content-Length": str(len(body)),
        }
        endpoint = self._transport.endpoint
        try:
            response = self._transport.urlopen("POST", f"{endpoint}/", body, headers)
            answer = self._transport.document(response, "AssumeRoleWithWebIdentityResponse")
        except Fault as fault:
            cause = str(fault).replace(token[:40], "\0").partition("\0")[0]  # it may be echoed
            if fault.is_transient:
                raise Fault(endpoint, cause) from None
            raise storage_error(f"{endpoint} refused the role {role}: {cause}") from None
        access, secret, session, expiry = (
            answer.findtext(f".//{{*}}{name}", "")
            for name in ("AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration")
        )
        try:
            return Credentials(access, secret, session), datetime.fromisoformat(expiry).timestamp()
        except ValueError:
            raise storage_error(f"{endpoint} gave no keys for the role {role}") from None

    def _read_token(self) -> str:
        """Afresh each time, because the kubelet replaces it."""
        path = self._settings.get("AWS_WEB_IDENTITY_TOKEN_FILE")
        try:
            token = Path(path).read_text(errors="replace").strip()
        except OSError as error:
            raise storage_error(f"AWS_WEB_IDENTITY_TOKEN_FILE {path}: {error.strerror}") from None
        if not token:
            raise storage_error(f"AWS_WEB_IDENTITY_TOKEN_FILE {path} is empty")
        return token


class _Metadata(Provider):
    def __init__(self, on_activity: Callable[[], None]) -> None:
        pool = urllib3.PoolManager(timeout=TIMEOUT, retries=False)
        self._provider = IamAwsProvider(http_client=pool)
        self._on_activity = on_activity
        self._lock = threading.Lock()

    def retrieve(self) -> Credentials:
        self._on_activity()
        try:
            with self._lock:
                return self._provider.retrieve()
        except (ValueError, KeyError, OSError, urllib3.exceptions.HTTPError) as error:
            raise Fault("the cloud metadata service", str(error)) from None
