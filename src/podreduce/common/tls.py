"""Checking certificates as kubectl and browsers do."""

import ssl


def lenient(context: ssl.SSLContext) -> ssl.SSLContext:
    """Turns off Python 3.13's strict checks, which older clusters' and proxies' CAs fail."""
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
