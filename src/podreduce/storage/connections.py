"""Pools of HTTP connections for S3 and the web, with their proxies and trusted CAs."""

import ssl
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

import certifi
import urllib3

from podreduce.common.tls import lenient
from podreduce.common.tracer import version_of
from podreduce.errors import JobError, storage_error
from podreduce.storage.network import EXTRA_CA_BUNDLE

TIMEOUT = urllib3.Timeout(connect=10, read=30)
_KEPT_CONNECTIONS = 16


class Connections:
    """One urllib3 pool manager for each scheme and proxy, made when it is first needed."""

    def __init__(self, settings: Mapping[str, str], timeout: urllib3.Timeout) -> None:
        self._settings = settings
        self._options = {"maxsize": _KEPT_CONNECTIONS, "timeout": timeout}
        self._managers: dict[tuple[str, str], urllib3.PoolManager] = {}
        self._lock = threading.Lock()

    def manager_for(self, url: str) -> urllib3.PoolManager:
        scheme, host = urlsplit(url)[:2]
        proxy = self._proxy_for(scheme, host)
        with self._lock:
            if (scheme, proxy) not in self._managers:
                self._managers[scheme, proxy] = self._new_manager(scheme, proxy)
            return self._managers[scheme, proxy]

    def _variable(self, name: str) -> str:
        return self._settings.get(name) or self._settings.get(name.upper(), "")

    def _proxy_for(self, scheme: str, host: str) -> str:
        if not (proxy := self._variable(f"{scheme}_proxy")):
            return ""
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        return "" if proxy_bypass_environment(host, {"no": self._variable("no_proxy")}) else proxy

    def _new_manager(self, scheme: str, proxy: str) -> urllib3.PoolManager:
        options: dict[str, Any] = {**self._options}
        if scheme == "https":  # left alone, urllib3 loads the CAs again for each connection
            options["ssl_context"] = _tls_context(self._settings)
        if not proxy:
            return urllib3.PoolManager(**options)
        try:
            url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            if url.scheme == "https":
                options["proxy_ssl_context"] = _tls_context(self._settings)
            password = urllib3.make_headers(proxy_basic_auth=url.auth and unquote(url.auth))
            return urllib3.ProxyManager(
                url._replace(auth=None).url, proxy_headers=password, **options
            )
        except ValueError:  # its message would quote the password
            name = f"{scheme.upper()}_PROXY"
            raise storage_error(f"{name} is not a URL such as http://proxy:3128") from None


def cause_of(error: urllib3.exceptions.HTTPError) -> object:
    cause = error.__cause__ or (error.args[-1] if error.args else error)
    return cause_of(cause) if isinstance(cause, urllib3.exceptions.ProxyError) else cause


def permanent_error(cause: object, server: str) -> JobError | None:
    """The error for a connection failure that a retry cannot fix, or None for any other."""
    if isinstance(cause, ssl.SSLCertVerificationError):
        return storage_error(
            f"the certificate of {server} is not trusted: {cause.verify_message}; for a private "
            "CA, set AWS_CA_BUNDLE or SSL_CERT_FILE (a path), or PODREDUCE_CA_PEM (the text)"
        )
    if getattr(cause, "reason", "") in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return storage_error(f"{server} does not speak TLS; is it http://?")
    if str(cause).startswith("Tunnel connection failed: 407"):
        return wrong_proxy_password(server)
    return None


def wrong_proxy_password(server: str) -> JobError:
    return storage_error(
        f"the proxy on the way to {server} asks for a password; give it as in "
        "HTTPS_PROXY=http://USER:PASSWORD@proxy:3128"
    )


def _tls_context(settings: Mapping[str, str]) -> ssl.SSLContext:
    usual = settings.get("AWS_CA_BUNDLE") or settings.get("SSL_CERT_FILE") or certifi.where()
    paths = filter(None, dict.fromkeys([usual, settings.get(EXTRA_CA_BUNDLE)]))
    bundles = tuple((path, version_of(path)) for path in paths)
    return _context_trusting(bundles, settings.get("PODREDUCE_CA_PEM"))


@lru_cache(8)
def _context_trusting(bundles: tuple[tuple[str, str], ...], pem: str | None) -> ssl.SSLContext:
    """Loading a bundle takes 20 ms, so stores share a context until one of its files changes."""
    context = lenient(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a bundle may hold no root
    for bundle, _ in bundles:
        try:
            context.load_verify_locations(bundle)
        except OSError as error:
            raise storage_error(f"cannot load the CA bundle {bundle}: {error.strerror}") from None
    if pem:
        try:
            context.load_verify_locations(cadata=pem.encode("ascii", "ignore").decode())
        except (ssl.SSLError, ValueError):
            raise storage_error("PODREDUCE_CA_PEM does not hold a PEM certificate") from None
    return context
