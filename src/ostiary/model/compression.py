"""Decompresses what a stranger sent, within a bound."""

import io
import zlib

GZIP = b"\x1f\x8b"


def gunzip(content: bytes, limit: int) -> bytes:
    """Raises ValueError, before it has made much more than `limit` bytes."""
    from gzip import GzipFile

    try:
        inflated = GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise ValueError("it is not valid gzip") from None
    if len(inflated) > limit:
        raise ValueError(f"it decompresses to over {limit} bytes")
    return inflated
