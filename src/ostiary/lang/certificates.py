"""Decodes a PEM certificate or signing request into the JSON that Go makes of one."""

import base64
import warnings
from datetime import datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509.oid import AuthorityInformationAccessOID

from ostiary.model.errors import EvalError
from ostiary.model.values import Json, JsonObject

_NAME_LISTS = {
    "Country": "2.5.4.6",
    "Organization": "2.5.4.10",
    "OrganizationalUnit": "2.5.4.11",
    "Locality": "2.5.4.7",
    "Province": "2.5.4.8",
    "StreetAddress": "2.5.4.9",
    "PostalCode": "2.5.4.17",
}
_NAME_TEXTS = {"SerialNumber": "2.5.4.5", "CommonName": "2.5.4.3"}
_ALTERNATIVE_NAMES = {
    "DNSNames": x509.DNSName,
    "EmailAddresses": x509.RFC822Name,
    "IPAddresses": x509.IPAddress,
    "URIs": x509.UniformResourceIdentifier,
}
# Go's numbers for these.
_KEY_KINDS = {rsa.RSAPublicKey: 1, ec.EllipticCurvePublicKey: 3, ed25519.Ed25519PublicKey: 4}
_SIGNATURES = {
    **{f"1.2.840.113549.1.1.{arc}": number for arc, number in ((4, 2), (5, 3), (11, 4), (12, 5), (13, 6))},
    **{f"1.2.840.10045.4.{arc}": number for arc, number in (("1", 9), ("3.2", 10), ("3.3", 11), ("3.4", 12))},
    "1.3.101.112": 16,
}
_PURPOSES = {"2.5.29.37.0": 0, **{f"1.3.6.1.5.5.7.3.{number}": number for number in range(1, 10)}}
_USAGES = (
    "digital_signature",
    "content_commitment",
    "key_encipherment",
    "data_encipherment",
    "key_agreement",
    "key_cert_sign",
    "crl_sign",
)


def decode_pem(text: str) -> JsonObject:
    """Raises EvalError for anything else."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about what Go accepts, such as a serial number of 0
            return _decode(text.encode())
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        raise EvalError("invalid certificate") from None


def _decode(pem: bytes) -> JsonObject:
    if b"CERTIFICATE REQUEST-----" in pem:
        request = x509.load_pem_x509_csr(pem)
        return _shared(request) | {
            "Version": 0,
            "RawTBSCertificateRequest": _base64(request.tbs_certrequest_bytes),
        }
    certificate = x509.load_pem_x509_certificate(pem)
    return _shared(certificate) | _issued(certificate) | _limits(certificate)


def _shared(signed: x509.Certificate | x509.CertificateSigningRequest) -> JsonObject:
    key = signed.public_key()
    names = _extension(signed, x509.SubjectAlternativeName)
    numbers = key.public_numbers() if isinstance(key, rsa.RSAPublicKey) else None
    return {
        "Raw": _base64(signed.public_bytes(Encoding.DER)),
        "RawSubject": _base64(signed.subject.public_bytes()),
        "RawSubjectPublicKeyInfo": _base64(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)),
        "Signature": _base64(signed.signature),
        "SignatureAlgorithm": _SIGNATURES.get(signed.signature_algorithm_oid.dotted_string, 0),
        "PublicKeyAlgorithm": next((code for kind, code in _KEY_KINDS.items() if isinstance(key, kind)), 0),
        "PublicKey": numbers and {"N": str(numbers.n), "E": numbers.e},
        "Subject": _name(signed.subject),
        "Extensions": [
            {"Id": _arcs(each.oid), "Critical": each.critical, "Value": _base64(each.value.public_bytes())}
            for each in signed.extensions
        ]
        or None,
        "ExtraExtensions": None,
    } | {
        field: [str(name.value) for name in names or () if isinstance(name, kind)] or None
        for field, kind in _ALTERNATIVE_NAMES.items()
    }


def _issued(certificate: x509.Certificate) -> JsonObject:
    own, issuers = (
        _extension(certificate, kind) for kind in (x509.SubjectKeyIdentifier, x509.AuthorityKeyIdentifier)
    )
    access = _extension(certificate, x509.AuthorityInformationAccess) or ()
    points = _extension(certificate, x509.CRLDistributionPoints) or ()
    policies = _extension(certificate, x509.CertificatePolicies) or ()

    def locations(method: x509.ObjectIdentifier) -> Json:
        return [str(each.access_location.value) for each in access if each.access_method == method] or None

    serial = certificate.serial_number
    return {
        "Version": certificate.version.value + 1,
        "SerialNumber": serial if abs(serial) < 2**63 else float(serial),
        "RawTBSCertificate": _base64(certificate.tbs_certificate_bytes),
        "RawIssuer": _base64(certificate.issuer.public_bytes()),
        "Issuer": _name(certificate.issuer),
        "NotBefore": _time(certificate.not_valid_before_utc),
        "NotAfter": _time(certificate.not_valid_after_utc),
        "SubjectKeyId": own and _base64(own.digest),
        "AuthorityKeyId": issuers and issuers.key_identifier and _base64(issuers.key_identifier),
        "OCSPServer": locations(AuthorityInformationAccessOID.OCSP),
        "IssuingCertificateURL": locations(AuthorityInformationAccessOID.CA_ISSUERS),
        "CRLDistributionPoints": [str(name.value) for each in points for name in each.full_name or ()]
        or None,
        "PolicyIdentifiers": [_arcs(each.policy_identifier) for each in policies] or None,
    }


def _limits(certificate: x509.Certificate) -> JsonObject:
    basic, usage = _extension(certificate, x509.BasicConstraints), _extension(certificate, x509.KeyUsage)
    purposes = _extension(certificate, x509.ExtendedKeyUsage) or ()
    return {
        "KeyUsage": sum(getattr(usage, name, False) << bit for bit, name in enumerate(_USAGES)),
        "ExtKeyUsage": [_PURPOSES[oid.dotted_string] for oid in purposes if oid.dotted_string in _PURPOSES]
        or None,
        "UnknownExtKeyUsage": [_arcs(oid) for oid in purposes if oid.dotted_string not in _PURPOSES] or None,
        "BasicConstraintsValid": basic is not None,
        "IsCA": basic is not None and basic.ca,
        "MaxPathLen": 0 if basic is None else -1 if basic.path_length is None else basic.path_length,
        "MaxPathLenZero": basic is not None and basic.path_length == 0,
    }


def _name(name: x509.Name) -> JsonObject:
    def values(oid: str) -> list[str]:
        return [str(part.value) for part in name if part.oid.dotted_string == oid]

    return {
        **{field: values(oid) or None for field, oid in _NAME_LISTS.items()},
        **{field: "".join(values(oid)[-1:]) for field, oid in _NAME_TEXTS.items()},
        "Names": [{"Type": _arcs(part.oid), "Value": str(part.value)} for part in name] or None,
        "ExtraNames": None,
    }


def _extension(signed: x509.Certificate | x509.CertificateSigningRequest, kind: type) -> Any:
    return next((each.value for each in signed.extensions if isinstance(each.value, kind)), None)


def _arcs(oid: x509.ObjectIdentifier) -> list[int]:
    return [int(arc) for arc in oid.dotted_string.split(".")]


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _time(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
