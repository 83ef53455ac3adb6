"""Where S3 is, from the standard AWS_* variables and the profile in ~/.aws."""

import configparser
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from podreduce.errors import JobError

_PROFILE_OPTIONS = {
    "endpoint_url": "AWS_ENDPOINT_URL",
    "region": "AWS_DEFAULT_REGION",
    "ca_bundle": "AWS_CA_BUNDLE",
}


def storage_error(message: str) -> JobError:
    return JobError("StorageError", message)


class S3Settings:
    """A variable wins over the profile, and an empty one counts as unset."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        # A Secret made from a file often ends in a line break.
        self._values = {name: text.strip() for name, text in variables.items() if text.strip()}
        self.profile_name = self.get("AWS_PROFILE") or "default"
        self.profile = self._read_profile()
        for option, name in _PROFILE_OPTIONS.items():
            if self.profile.get(option):
                self._values.setdefault(name, self.profile[option])
        self.region = self.get("AWS_REGION") or self.get("AWS_DEFAULT_REGION")
        if not re.fullmatch(r"[\w-]*", self.region, re.ASCII):
            raise storage_error(f"AWS_REGION is {self.region!r}; write one such as eu-west-1")

    def get(self, name: str) -> str:
        return self._values.get(name, "")

    def endpoint(self, service: str) -> str:
        """The URL of a service such as `s3`: Amazon's, unless a variable names another."""
        for name in (f"AWS_ENDPOINT_URL_{service.upper()}", "AWS_ENDPOINT_URL"):
            if url := self.get(name):
                return _checked_url(name, url)
        region = self.region or "us-east-1"
        return f"https://{service}.{region}.amazonaws.com{'.cn' if region[:3] == 'cn-' else ''}"

    def _read_profile(self) -> dict[str, str]:
        name = self.profile_name
        config = self._read_file("AWS_CONFIG_FILE", "config")
        credentials = self._read_file("AWS_SHARED_CREDENTIALS_FILE", "credentials")
        sections = [
            config.get("default") if name == "default" else None,
            config.get(f"profile {name}"),
            credentials.get(name),
        ]
        if name != "default" and all(section is None for section in sections):
            raise storage_error(f"AWS_PROFILE is {name!r}, but ~/.aws holds no such profile")
        return {key: value for section in sections for key, value in (section or {}).items()}

    def _read_file(self, variable: str, name: str) -> dict[str, Mapping[str, str]]:
        home = self.get("HOME")
        path = self.get(variable) or (home and f"{home}/.aws/{name}")
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read(re.sub("^~(?=/)", lambda _: home, path), encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            # The parser's message quotes the line, which may hold a key.
            raise storage_error(f"{path} is not UTF-8 text of [profiles] and options") from None
        return dict(parser)


def _checked_url(name: str, url: str) -> str:
    if "@" in url:
        raise storage_error(f"{name} must not hold a user name or a password")
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.path.strip("/") or parts.query or parts.fragment or " " in url:
        raise storage_error(
            f"{name} is {url!r}; write http:// or https://, a host and perhaps a port, with no path"
        )
    return f"{parts.scheme}://{parts.netloc}"
