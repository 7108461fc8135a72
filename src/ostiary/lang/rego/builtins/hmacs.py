"""Keyed hashes."""

import hmac
from collections.abc import Callable

from ostiary.lang.rego.builtins.registry import Table


def _keyed(algorithm: str) -> Callable[[str, str], str]:
    def digest(message: str, key: str) -> str:
        return hmac.digest(key.encode(), message.encode(), algorithm).hex()

    return digest


def _equal(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(), other.encode())


FUNCTIONS: Table = {
    **{f"crypto.hmac.{name}": _keyed(name) for name in ("md5", "sha1", "sha256", "sha512")},
    "crypto.hmac.equal": _equal,
}
