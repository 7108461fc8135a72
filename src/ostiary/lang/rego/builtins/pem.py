"""PEM blocks, and the keys in them as Go writes its own types in JSON."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa, x25519
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from pyasn1.error import PyAsn1Error

from ostiary.lang.scope import Context
from ostiary.model.values import Json

MIN_RSA_BITS = 1024  # Go verifies nothing with a shorter key.

_BLOCK = re.compile(
    r"^-----BEGIN ([^\n-]*)-----[ \t\r]*\n"
    r"(?:(?!-----)[^\n:]*+:.*+\n)*+"  # headers
    r"([\w+/=\s]*+)-----END \1-----[ \t\r]*$\n?",
    re.MULTILINE,
)
_PRIVATE_KEYS = ("RSA PRIVATE KEY", "EC PRIVATE KEY", "PRIVATE KEY")
_CURVES = (ec.SECP224R1, ec.SECP256R1, ec.SECP384R1, ec.SECP521R1)
_PRIVATE_KEY_COST = 2000


@contextmanager
def malformed_is_undefined() -> Iterator[None]:
    """Turn the libraries' own errors into the one that makes a built-in undefined."""
    try:
        yield
    except (
        UnsupportedAlgorithm,
        PyAsn1Error,
        x509.DuplicateExtension,
        x509.InvalidVersion,
        x509.UnsupportedGeneralNameType,
        KeyError,
    ):
        raise ValueError from None


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str) -> bytes:
    return base64.b64decode(re.sub("[\r\n]", "", text), validate=True)


def as_pem(text: str) -> str:
    """Text that is not PEM is taken for PEM in base64."""
    return text if text.startswith("-----BEGIN") else from_base64(text).decode("latin-1")


def pem_blocks(text: str) -> list[tuple[str, bytes]]:
    """Each block's type and content."""
    return [(found[1], from_base64("".join(found[2].split()))) for found in _BLOCK.finditer(text)]


def ends_with_a_block(text: str) -> bool:
    return any(found.end() == len(text) for found in _BLOCK.finditer(text))


def private_keys(context: Context, text: str) -> list[PrivateKeyTypes]:
    blocks = [content for kind, content in pem_blocks(text) if kind in _PRIVATE_KEYS]
    context.charge(_PRIVATE_KEY_COST * len(blocks))
    # Nothing is signed with them, and testing a large key's primes would take seconds.
    return [
        serialization.load_der_private_key(each, None, unsafe_skip_rsa_key_validation=True) for each in blocks
    ]


def public_key_fields(key: object) -> Json:
    if isinstance(key, rsa.RSAPublicKey):
        return {"N": key.public_numbers().n, "E": key.public_numbers().e}
    if isinstance(key, ec.EllipticCurvePublicKey):
        if not isinstance(key.curve, _CURVES):
            raise ValueError
        return {"Curve": {}, "X": key.public_numbers().x, "Y": key.public_numbers().y}
    return to_base64(key.public_bytes_raw()) if isinstance(key, ed25519.Ed25519PublicKey) else None


def private_key_fields(key: PrivateKeyTypes) -> Json:
    public = public_key_fields(key.public_key())
    if isinstance(key, rsa.RSAPrivateKey):
        own = key.private_numbers()
        if own.p * own.q != public["N"]:
            raise ValueError
        precomputed = {"Dp": own.dmp1, "Dq": own.dmq1, "Qinv": own.iqmp, "CRTValues": []}
        return public | {"D": own.d, "Primes": [own.p, own.q], "Precomputed": precomputed}
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return public | {"D": key.private_numbers().private_value}
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return to_base64(key.private_bytes_raw() + key.public_key().public_bytes_raw())
    if isinstance(key, x25519.X25519PrivateKey):
        return {}
    raise ValueError
