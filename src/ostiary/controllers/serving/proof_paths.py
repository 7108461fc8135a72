"""How a proof, the secret that shows a review to come from the API server, stands in a webhook's path."""

import re

_PROOF = re.compile(r"/proof-([0-9a-f]{32})(?=/)")


def with_proof(proof: str, path: str) -> str:
    return f"/proof-{proof}{path}" if proof else path


def split_proof(path: str) -> tuple[str, str]:
    """A path's proof, or nothing, and the path without it."""
    found = _PROOF.match(path)
    return (found[1], path[found.end() :]) if found else ("", path)


def hiding_proofs(text: str) -> str:
    return _PROOF.sub("/proof-...", text)


def proof_in(address: str) -> str:
    """The proof in a registered path or URL, or nothing."""
    found = _PROOF.search(address)
    return found[1] if found else ""
