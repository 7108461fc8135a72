"""Which servers an outgoing TLS connection trusts."""

import ssl
from pathlib import Path


def client_context(ca_file: str | Path | None = None, ca_text: str | None = None) -> ssl.SSLContext:
    """Trust these authorities, or the system's if none is given."""
    context = ssl.create_default_context(cafile=ca_file, cadata=ca_text)
    # Since 3.13, Python refuses certificates with no key identifiers. Go accepts them, and private CAs issue them.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
