"""What the Notary Project requires of a chain of certificates, for signing or for timestamps.

Its specification honours three extensions and forbids path building, so a general verifier does not fit.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from ostiary.images.evidence import Rejected

_Extension = TypeVar("_Extension", bound=x509.ExtensionType)

# A leaf may have only its own purpose of these.
_PURPOSES = {
    ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE,
    ExtendedKeyUsageOID.SERVER_AUTH,
    ExtendedKeyUsageOID.CLIENT_AUTH,
    ExtendedKeyUsageOID.EMAIL_PROTECTION,
    ExtendedKeyUsageOID.OCSP_SIGNING,
    ExtendedKeyUsageOID.CODE_SIGNING,
    ExtendedKeyUsageOID.TIME_STAMPING,
}


def check_chain(chain: Sequence[x509.Certificate], purpose: x509.ObjectIdentifier) -> None:
    """The chain goes from a leaf for this purpose to a root, in order. It says nothing of trust."""
    _check_leaf(chain[0], purpose)
    for below, authority in enumerate(chain[1:]):
        _check_authority(authority, below)
    for certificate, issuer in zip(chain, (*chain[1:], chain[-1]), strict=True):
        if isinstance(certificate.signature_hash_algorithm, hashes.SHA1 | hashes.MD5):
            raise _fault(certificate, "is signed with a weak hash")
        if not is_issued_by(certificate, issuer):
            last = certificate is issuer
            raise _fault(
                certificate, "ends the chain, and is no root" if last else "is not issued by the next"
            )
    for certificate in chain[:-1]:
        if is_issued_by(certificate, certificate):
            raise _fault(certificate, "is a root, and does not end the chain")


def check_validity(chain: Sequence[x509.Certificate], earliest: datetime, latest: datetime) -> None:
    for certificate in chain:
        if earliest < certificate.not_valid_before_utc or certificate.not_valid_after_utc < latest:
            raise _fault(certificate, f"was not valid at {latest:%Y-%m-%dT%H:%M:%SZ}")


def is_issued_by(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def extension_of(
    holder: x509.Certificate | x509.CertificateRevocationList | x509.RevokedCertificate,
    kind: type[_Extension],
    *,
    critical: bool = False,
) -> _Extension | None:
    """With `critical`, one that is not marked so does not count."""
    found = (each for each in holder.extensions if each.critical or not critical)
    return next((each.value for each in found if isinstance(each.value, kind)), None)


def name_of(certificate: x509.Certificate) -> str:
    return f'the certificate "{certificate.subject.rfc4514_string()}"'


def _check_leaf(leaf: x509.Certificate, purpose: x509.ObjectIdentifier) -> None:
    constraints = extension_of(leaf, x509.BasicConstraints)
    if constraints and constraints.ca:
        raise _fault(leaf, "is an authority's, which may not sign")
    usage = extension_of(leaf, x509.KeyUsage, critical=True)
    if not (usage and usage.digital_signature) or (
        usage.key_encipherment
        or usage.data_encipherment
        or usage.key_agreement
        or usage.key_cert_sign
        or usage.crl_sign
    ):
        raise _fault(leaf, "needs a critical key usage for digital signatures alone")
    if (_PURPOSES - {purpose}).intersection(extension_of(leaf, x509.ExtendedKeyUsage) or ()):
        raise _fault(leaf, "has an extended key usage for another purpose")
    key = leaf.public_key()
    if isinstance(key, rsa.RSAPublicKey | ec.EllipticCurvePublicKey) and key.key_size < (
        2048 if isinstance(key, rsa.RSAPublicKey) else 256
    ):
        raise _fault(leaf, "has too short a key")


def _check_authority(authority: x509.Certificate, authorities_below: int) -> None:
    constraints = extension_of(authority, x509.BasicConstraints, critical=True)
    if not (constraints and constraints.ca):
        raise _fault(authority, "needs critical basic constraints that make it an authority")
    if constraints.path_length is not None and constraints.path_length < authorities_below:
        raise _fault(authority, "has more authorities below it than its path length allows")
    usage = extension_of(authority, x509.KeyUsage, critical=True)
    if not (usage and usage.key_cert_sign):
        raise _fault(authority, "needs a critical key usage for signing certificates")


def _fault(certificate: x509.Certificate, problem: str) -> Rejected:
    return Rejected(f"{name_of(certificate)} {problem}")
