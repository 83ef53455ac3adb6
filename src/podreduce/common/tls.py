"""Checking certificates as kubectl and browsers do."""

import ssl


def lenient(context: ssl.SSLContext) -> ssl.SSLContext:
    """From 3.13, Python wants key identifiers, which older clusters' and proxies' CAs lack."""
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
