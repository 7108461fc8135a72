"""Public keys and certificates: reading them, and checking a signature with one."""

import hashlib
import re
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from cryptography.hazmat.primitives.asymmetric.utils import Prehashed

from ostiary.images.evidence import Content
from ostiary.model.lookups import LookupFailed

_PEM_KEY = re.compile(r"-----BEGIN ((?:RSA )?PUBLIC KEY)-----.*?-----END \1-----", re.DOTALL)
_HASHES = {
    "sha224": hashes.SHA224(),
    "sha256": hashes.SHA256(),
    "sha384": hashes.SHA384(),
    "sha512": hashes.SHA512(),
}


def read_keys(text: str, what: str) -> list[PublicKeyTypes]:
    """Read what a policy gives. A fault in it is an error, since it says nothing about the image."""
    with suppress(ValueError, UnsupportedAlgorithm):
        if found := [serialization.load_pem_public_key(each[0].encode()) for each in _PEM_KEY.finditer(text)]:
            return found
    raise LookupFailed(f"{what} is not a public key in PEM")


def read_certificates(text: str, what: str) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(text.encode())
    except ValueError:
        raise LookupFailed(f"{what} is not a certificate in PEM") from None


def certificates_in(content: bytes) -> list[x509.Certificate]:
    if content.lstrip().startswith(b"-----"):
        return x509.load_pem_x509_certificates(content)
    return [x509.load_der_x509_certificate(content)]


def key_in(content: bytes) -> PublicKeyTypes:
    """The key of a certificate or a bare key, in PEM or DER. Raises ValueError."""
    with suppress(ValueError):
        return certificates_in(content)[0].public_key()
    if content.lstrip().startswith(b"-----"):
        return serialization.load_pem_public_key(content)
    return serialization.load_der_public_key(content)


def der_of(key: PublicKeyTypes) -> bytes:
    return key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)


def pem_of(key: PublicKeyTypes) -> str:
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_bytes(serialization.Encoding.PEM, form).decode()


def usual_hash(key: PublicKeyTypes) -> str:
    """The hash that Sigstore pairs with a key."""
    size = key.curve.key_size if isinstance(key, ec.EllipticCurvePublicKey) else 256
    return {384: "sha384", 521: "sha512"}.get(size, "sha256")


def digest_by(hash_name: str, content: Content) -> bytes:
    return hashlib.new(hash_name, content).digest() if isinstance(content, bytes) else content[hash_name]


def signed_by(
    key: PublicKeyTypes, signature: bytes, message: Content, hash_name: str, pss: bool = False
) -> bool:
    """Ed25519 signs the whole message, so its digests are not enough."""
    digest, hashed = digest_by(hash_name, message), Prehashed(_HASHES[hash_name])
    try:
        if isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, digest, ec.ECDSA(hashed))
        elif isinstance(key, rsa.RSAPublicKey):
            salted = padding.PSS(padding.MGF1(_HASHES[hash_name]), padding.PSS.AUTO)
            key.verify(signature, digest, salted if pss else padding.PKCS1v15(), hashed)
        elif isinstance(key, ed25519.Ed25519PublicKey) and isinstance(message, bytes):
            key.verify(signature, message)
        else:
            return False
    except InvalidSignature:
        return False
    return True
