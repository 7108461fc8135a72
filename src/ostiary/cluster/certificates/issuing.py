"""Makes certificates. As a program, prints a new CA, a certificate that it signed and its key, as JSON.

The gateway runs it as a process of its own, so that the library does not stay in its memory.
The CA's key is never written anywhere: each renewal makes a new CA.
"""

import ipaddress
import json
import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

_CLOCK_SKEW = timedelta(hours=1)
_PEM = serialization.Encoding.PEM


def issue(hosts: list[str], ends: datetime) -> list[str]:
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    ca_id = x509.SubjectKeyIdentifier.from_public_key(ca_key.public_key())
    # A name of its own keeps each CA in a bundle apart from the others.
    ca_name = _name(f"ostiary-ca-{ca_id.digest.hex()[:12]}")

    def start(subject: x509.Name, public: ec.EllipticCurvePublicKey, ca: bool) -> x509.CertificateBuilder:
        usage = x509.KeyUsage(not ca, False, False, False, False, ca, ca, False, False)
        return (
            x509.CertificateBuilder(ca_name, subject, public, x509.random_serial_number())
            .not_valid_before(datetime.now(UTC) - _CLOCK_SKEW)
            .not_valid_after(ends)
            .add_extension(x509.BasicConstraints(ca, 0 if ca else None), critical=True)
            .add_extension(usage, critical=True)
        )

    authority = start(ca_name, ca_key.public_key(), True).add_extension(ca_id, critical=False)
    serving = (
        start(_name("ostiary"), key.public_key(), False)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(ca_id), critical=False)
    )
    texts = [builder.sign(ca_key, hashes.SHA256()).public_bytes(_PEM) for builder in (authority, serving)]
    return [text.decode() for text in (*texts, _private_pem(key))]


def self_signed(name: str, hosts: Iterable[str], days: int) -> tuple[bytes, bytes]:
    """A certificate that is its own CA, for a server or a client, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    uses = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH
    certificate = (
        x509.CertificateBuilder(_name(name), _name(name), key.public_key(), x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(_PEM), _private_pem(key)


def _private_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


if __name__ == "__main__":
    print(json.dumps(issue(sys.argv[2:], datetime.fromtimestamp(float(sys.argv[1]), UTC))))
