"""The settings that say how servers are reached: proxies and trusted CAs.

Only variables count. Asking macOS for its own proxy settings may crash a forked process.
"""

from collections.abc import Mapping

# Not for users to set: it holds AWS_CA_BUNDLE where that must add to the usual CAs.
EXTRA_CA_BUNDLE = "PODREDUCE_EXTRA_CA_BUNDLE"


def network_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """The proxy and CA settings among a store's `variables`, for use with other servers."""
    kept = ("SSL_CERT_FILE", "PODREDUCE_CA_PEM", EXTRA_CA_BUNDLE)
    settings = {n: v for n, v in variables.items() if n in kept or n.upper().endswith("_PROXY")}
    if bundle := variables.get("AWS_CA_BUNDLE"):
        settings[EXTRA_CA_BUNDLE] = bundle
    return settings
