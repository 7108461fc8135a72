"""How a proof, the secret that shows a review to come from the API server, stands in a webhook's path."""

import re

from ostiary.model.values import JsonObject, dig

_DIGITS = "[0-9a-f]{32}"
_PROOF = re.compile(f"/proof-({_DIGITS})(?=/)")


def is_proof(text: str) -> bool:
    return re.fullmatch(_DIGITS, text) is not None


def with_proof(proof: str, path: str) -> str:
    return f"/proof-{proof}{path}" if proof else path


def split_proof(path: str) -> tuple[str, str]:
    """A path's proof, or nothing, and the path without it."""
    found = _PROOF.match(path)
    return (found[1], path[found.end() :]) if found else ("", path)


def hiding_proofs(text: str) -> str:
    return _PROOF.sub("/proof-...", text)


def proof_of(webhook: JsonObject) -> str:
    """The proof in a registered webhook's path or URL, or nothing."""
    address = dig(webhook, "clientConfig", "url") or dig(webhook, "clientConfig", "service", "path") or ""
    found = _PROOF.search(address)
    return found[1] if found else ""
