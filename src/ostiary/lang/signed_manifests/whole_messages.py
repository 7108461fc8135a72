"""Checks the signatures that need a whole message and not its digest: Ed25519's and OpenPGP's.

It is done here, and not by a lookup, since a message may hold Secrets and lookups are recorded.
"""

import base64

from ostiary.model.errors import EvalError
from ostiary.model.image_demand import PGP_KEY


def made(key: str, signature: str, message: bytes) -> bool:
    """Tell whether a key, in PEM or armoured, made a signature, in base64."""
    try:
        decoded = base64.b64decode(signature)
    except ValueError:
        return False
    return (_by_pgp if key.lstrip().startswith(PGP_KEY) else _by_ed25519)(key.encode(), decoded, message)


def _by_ed25519(pem: bytes, signature: bytes, message: bytes) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    key = load_pem_public_key(pem)
    assert isinstance(key, Ed25519PublicKey)
    try:
        key.verify(signature, message)
    except InvalidSignature:
        return False
    return True


def _by_pgp(keyring: bytes, signature: bytes, message: bytes) -> bool:
    try:
        from pysequoia import Cert, Sig, verify

        keys = Cert.split_bytes(keyring)
    except ModuleNotFoundError:
        raise EvalError("PGP keys need pysequoia; install `ostiary[images]`") from None
    except RuntimeError:
        raise EvalError("the attestor's key is not a PGP public key") from None
    try:
        return bool(verify(message, lambda _: keys, signature=Sig.from_bytes(signature)).valid_sigs)
    except RuntimeError:  # The library has no errors of its own.
        return False
