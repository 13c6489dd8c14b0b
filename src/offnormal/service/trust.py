"""Which servers a connection of ours believes."""

import ssl
from pathlib import Path


def trusting(ca: Path | None) -> ssl.SSLContext:
    """The system's authorities, or else the plant's own.

    From Python 3.13 a CA must have extensions that one from `openssl req -x509` lacks. Signatures, dates and the host's
    name are checked all the same.
    """
    context = ssl.create_default_context(cafile=ca)
    if ca:
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
