"""Reads a certificate's status from an OCSP response or from CRLs. Pure, and meant for a thread.

What cannot be believed raises ValueError.
"""

import base64
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.x509 import ocsp
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtendedKeyUsageOID

from ostiary.images.keys import signed_by
from ostiary.images.notary.chains import extension_of, is_issued_by
from ostiary.images.notary.verifier import IssuedCertificate
from ostiary.model.image_demand import HASHES

_CLOCK_SKEW = timedelta(minutes=5)


def ocsp_urls(issued: IssuedCertificate) -> list[str]:
    """Each holds the whole request, as in RFC 6960's GET."""
    access = extension_of(issued.certificate, x509.AuthorityInformationAccess) or ()
    request = _request(issued, hashes.SHA1()).public_bytes(serialization.Encoding.DER)
    return [
        f"{str(each.access_location.value).rstrip('/')}/{quote(base64.b64encode(request), safe='')}"
        for each in access
        if each.access_method == AuthorityInformationAccessOID.OCSP
    ]


def crl_urls(points: x509.CRLDistributionPoints | x509.FreshestCRL | None) -> list[str]:
    return [str(name.value) for point in points or () for name in point.full_name or ()]


def revoked_by_ocsp(issued: IssuedCertificate, content: bytes) -> bool:
    response = ocsp.load_der_ocsp_response(content)
    if response.response_status is not ocsp.OCSPResponseStatus.SUCCESSFUL:
        raise ValueError(f"the responder answered {response.response_status.name}")
    responders = [
        issued.issuer,
        *(each for each in response.certificates if _may_respond(each, issued.issuer)),
    ]
    hash_name = (response.signature_hash_algorithm or hashes.SHA512()).name  # Ed25519 names none.
    if hash_name not in HASHES:
        raise ValueError(f"the response is signed with {hash_name}")
    if not any(
        signed_by(each.public_key(), response.signature, response.tbs_response_bytes, hash_name)
        for each in responders
    ):
        raise ValueError("the response is not signed for the issuer")
    for single in response.responses:
        asked = _request(issued, single.hash_algorithm)
        if (single.serial_number, single.issuer_key_hash) == (asked.serial_number, asked.issuer_key_hash):
            _check_fresh(single.this_update_utc, single.next_update_utc)
            if single.certificate_status is ocsp.OCSPCertStatus.UNKNOWN:
                raise ValueError("the responder does not know it")
            return single.certificate_status is ocsp.OCSPCertStatus.REVOKED
    raise ValueError("the response is about another certificate")


def read_crl(issued: IssuedCertificate, content: bytes) -> x509.CertificateRevocationList:
    """A list that the issuer signed, that is fresh, and that would name this certificate."""
    is_pem = content.startswith(b"-----")
    crl = x509.load_pem_x509_crl(content) if is_pem else x509.load_der_x509_crl(content)
    usage = extension_of(issued.issuer, x509.KeyUsage)
    signed = crl.is_signature_valid(issued.issuer.public_key())  # type: ignore[arg-type]
    if not (signed and usage and usage.crl_sign and crl.issuer == issued.issuer.subject):
        raise ValueError("the CRL is not signed by the issuer")
    _check_fresh(crl.last_update_utc, crl.next_update_utc)
    for extension in crl.extensions:
        if isinstance(extension.value, x509.IssuingDistributionPoint):
            if not _covers(extension.value, issued.certificate):
                raise ValueError("the CRL is for other certificates")
        elif extension.critical and not isinstance(extension.value, x509.DeltaCRLIndicator):
            raise ValueError(f"the CRL has the unknown critical extension {extension.oid.dotted_string}")
    return crl


def revoked_by_crl(
    issued: IssuedCertificate,
    base: x509.CertificateRevocationList,
    delta: x509.CertificateRevocationList | None,
) -> bool:
    if extension_of(base, x509.DeltaCRLIndicator):
        raise ValueError("the CRL is only a delta")
    serial = issued.certificate.serial_number
    entry = base.get_revoked_certificate_by_serial_number(serial)
    if delta is None:
        return entry is not None
    since, number = extension_of(delta, x509.DeltaCRLIndicator), extension_of(base, x509.CRLNumber)
    until = extension_of(delta, x509.CRLNumber)
    if not (since and number and until and since.crl_number <= number.crl_number <= until.crl_number):
        raise ValueError("the delta CRL does not follow the base CRL")
    if (change := delta.get_revoked_certificate_by_serial_number(serial)) is None:
        return entry is not None
    if _reason(change) is not x509.ReasonFlags.remove_from_crl:
        return True
    return entry is not None and _reason(entry) is not x509.ReasonFlags.certificate_hold


def _request(issued: IssuedCertificate, hashing: hashes.HashAlgorithm) -> ocsp.OCSPRequest:
    return ocsp.OCSPRequestBuilder().add_certificate(issued.certificate, issued.issuer, hashing).build()


def _may_respond(responder: x509.Certificate, issuer: x509.Certificate) -> bool:
    """One that could itself be revoked is not believed, which leaves the question to the CRL."""
    return (
        is_issued_by(responder, issuer)
        and ExtendedKeyUsageOID.OCSP_SIGNING in (extension_of(responder, x509.ExtendedKeyUsage) or ())
        and responder.not_valid_before_utc <= datetime.now(UTC) <= responder.not_valid_after_utc
        and (
            extension_of(responder, x509.OCSPNoCheck) is not None
            or not extension_of(responder, x509.CRLDistributionPoints)
        )
    )


def _check_fresh(start: datetime, end: datetime | None) -> None:
    if end is None or not start - _CLOCK_SKEW <= datetime.now(UTC) <= end:
        raise ValueError("the answer is out of date")


def _covers(scope: x509.IssuingDistributionPoint, certificate: x509.Certificate) -> bool:
    constraints = extension_of(certificate, x509.BasicConstraints)
    own = crl_urls(extension_of(certificate, x509.CRLDistributionPoints))
    return not (
        scope.indirect_crl
        or scope.only_some_reasons
        or scope.only_contains_attribute_certs
        or scope.relative_name
        or (
            scope.only_contains_user_certs if constraints and constraints.ca else scope.only_contains_ca_certs
        )
        or (scope.full_name and not any(str(name.value) in own for name in scope.full_name))
    )


def _reason(entry: x509.RevokedCertificate) -> x509.ReasonFlags | None:
    given = extension_of(entry, x509.CRLReason)
    return given.reason if given else None
