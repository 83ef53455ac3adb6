"""Where S3 is, from the standard AWS_* variables and the profile in ~/.aws.

botocore reads the profile and knows Amazon's addresses. It is slow to import, so a store that the
variables alone describe does without it.
"""

import os
import re
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any
from urllib.parse import urlsplit

from podreduce.errors import storage_error

_PROFILE_OPTIONS = {
    "region": "AWS_DEFAULT_REGION",
    "ca_bundle": "AWS_CA_BUNDLE",
    "ignore_configured_endpoint_urls": "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
    "use_dualstack_endpoint": "AWS_USE_DUALSTACK_ENDPOINT",
    "use_fips_endpoint": "AWS_USE_FIPS_ENDPOINT",
}


class S3Settings:
    """The AWS settings of one store. A variable wins over the profile, unless it is empty."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        # A Secret made from a file often ends in a line break.
        self.values = {name: text.strip() for name, text in variables.items() if text.strip()}
        self._profile_name = self.get("AWS_PROFILE") or self.get("AWS_DEFAULT_PROFILE")
        self._files = {
            "config_file": self._path("AWS_CONFIG_FILE", "config"),
            "credentials_file": self._path("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        }
        has_profile = self._profile_name or any(map(os.path.isfile, self._files.values()))
        self._profile = self._read_profile() if has_profile else {}
        for option, name in _PROFILE_OPTIONS.items():
            if self._profile.get(option):
                self.values.setdefault(name, self._profile[option])
        self.region = self.get("AWS_REGION") or self.get("AWS_DEFAULT_REGION")
        if not re.fullmatch(r"[\w-]*", self.region, re.ASCII):
            raise storage_error(f"AWS_REGION is {self.region!r}; write one such as eu-west-1")

    def get(self, name: str) -> str:
        return self.values.get(name, "")

    def is_on(self, name: str) -> bool:
        return self.get(name).lower() == "true"

    def new_session(self) -> Any:
        """A botocore session for the profile that these variables name, which may not be ours."""
        from botocore.configprovider import ConstantProvider
        from botocore.session import Session

        session = Session()
        for name, value in {**self._files, "profile": self._profile_name or None}.items():
            session.get_component("config_store").set_config_provider(name, ConstantProvider(value))
        return session

    def endpoint(self, service: str) -> str:
        """The URL of a service such as `s3`: Amazon's, unless the settings name another."""
        if not self.is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"):
            for name in (f"AWS_ENDPOINT_URL_{service.upper()}", "AWS_ENDPOINT_URL"):
                if url := self.get(name):
                    return _checked_url(name, url)
            if self._profile and (named := self._endpoint_in_profile(service)):
                return _checked_url("The profile's endpoint_url", named)
        return self._amazons_endpoint(service)

    @cached_property
    def _session(self) -> Any:
        return self.new_session()

    def _path(self, variable: str, name: str) -> str:
        home = self.get("HOME")
        return self.get(variable) or (f"{home}/.aws/{name}" if home else os.devnull)

    def _read_profile(self) -> dict[str, Any]:
        from botocore.exceptions import ConfigParseError, ProfileNotFound

        try:
            return dict(self._session.get_scoped_config())
        except ProfileNotFound:
            if self._profile_name == "default":
                self._profile_name = ""
                return {}
            raise storage_error(
                f"AWS_PROFILE is {self._profile_name!r}, but ~/.aws holds no such profile"
            ) from None
        except ConfigParseError as error:
            raise storage_error(
                f"{error.kwargs['path']} is not a list of distinct [profiles] and options, in "
                "UTF-8 with no byte-order mark"
            ) from None

    def _endpoint_in_profile(self, service: str) -> str | None:
        from botocore.configprovider import ConfiguredEndpointProvider
        from botocore.exceptions import BotoCoreError

        config = self._session.full_config
        try:
            url: str | None = ConfiguredEndpointProvider(
                config, self._profile, service, {}
            ).provide()
        except BotoCoreError as error:
            raise storage_error(str(error)) from None
        except AttributeError:
            raise storage_error(
                f"in the profile's services, write endpoint_url indented below `{service} =`"
            ) from None
        return url

    def _amazons_endpoint(self, service: str) -> str:
        from botocore.exceptions import BotoCoreError

        region = self.region or "us-east-1"
        variant = {
            "use_dualstack_endpoint": self.is_on("AWS_USE_DUALSTACK_ENDPOINT"),
            "use_fips_endpoint": self.is_on("AWS_USE_FIPS_ENDPOINT"),
        }
        resolve = _resolver().construct_endpoint
        try:
            found = resolve(service, region, **variant) or resolve(
                service, region, "aws", **variant
            )
        except BotoCoreError as error:
            raise storage_error(str(error)) from None
        return f"https://{found['hostname']}"


@cache
def _resolver() -> Any:
    from botocore.loaders import create_loader
    from botocore.regions import EndpointResolver

    return EndpointResolver(create_loader().load_data("endpoints"))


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
