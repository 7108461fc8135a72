"""A signer's certificate: its chain, and the identity that it states."""

from collections.abc import Sequence

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID

from ostiary.images.evidence import Rejected
from ostiary.images.trust import Authority
from ostiary.lang.regex import compile_regex
from ostiary.model.image_demand import EXTENSIONS, FULCIO, Identity, Signer
from ostiary.model.wildcard import matches

_LAST_BARE_EXTENSION = 6  # The later ones are DER strings.


def chain_of(
    leaf: x509.Certificate, offered: Sequence[x509.Certificate], authorities: Sequence[Authority]
) -> list[x509.Certificate]:
    """Build the path to a trusted authority, as of when the leaf was issued: it may live for minutes."""
    issued = leaf.not_valid_before_utc
    trusted = [
        each for authority in authorities if authority.period.covers(issued) for each in authority.chain
    ]
    if not trusted:
        raise Rejected("no certificate authority is trusted for the time of the certificate")
    either = verification.Criticality.AGNOSTIC
    signing = verification.ExtensionPolicy.permit_all().may_be_present(
        x509.ExtendedKeyUsage, either, _signs_code
    )
    issuing = signing.require_present(x509.BasicConstraints, either, _is_authority).may_be_present(
        x509.KeyUsage, either, _signs_certificates
    )
    builder = verification.PolicyBuilder().store(verification.Store(trusted)).time(issued)
    verifier = builder.extension_policies(ca_policy=issuing, ee_policy=signing).build_client_verifier()
    try:
        return verifier.verify(leaf, list(offered)).chain
    except (verification.VerificationError, x509.UnsupportedGeneralNameType):
        raise Rejected("the certificate is not one for signing code from a trusted authority") from None


def check_identity(certificate: x509.Certificate, signer: Signer) -> None:
    problems = [_mismatch(certificate, identity) for identity in signer.identities]
    if problems and all(problems):
        raise Rejected("; ".join(dict.fromkeys(problems)))
    for name, wanted in signer.extensions:
        found = _extension(certificate, EXTENSIONS.get(name, name))
        if not matches(wanted, found):
            raise Rejected(f"extension mismatch: expected {wanted} for key {name}, received {found}")


def _mismatch(certificate: x509.Certificate, identity: Identity) -> str:
    issuer = _extension(certificate, f"{FULCIO}8") or _extension(certificate, f"{FULCIO}1")
    for part, names, wanted, pattern in (
        ("subject", _subjects(certificate), identity.subject, identity.subject_pattern),
        ("issuer", [issuer], identity.issuer, identity.issuer_pattern),
    ):
        if not any(
            (not wanted or wanted == name or (identity.wildcards and matches(wanted, name)))
            and (not pattern or compile_regex(pattern).search(name))
            for name in names or [""]
        ):
            return f"{part} mismatch: expected {wanted or pattern}, received {', '.join(names)}"
    return ""


def _subjects(certificate: x509.Certificate) -> list[str]:
    names = []
    for extension in certificate.extensions:
        for name in extension.value if isinstance(extension.value, x509.SubjectAlternativeName) else ():
            if isinstance(
                name, x509.RFC822Name | x509.UniformResourceIdentifier | x509.DNSName | x509.IPAddress
            ):
                names.append(str(name.value))
            elif isinstance(name, x509.OtherName) and name.type_id.dotted_string == f"{FULCIO}7":
                names.append(asn1.decode_der(str, name.value))
    return names


def _extension(certificate: x509.Certificate, oid: str) -> str:
    for extension in certificate.extensions:
        if extension.oid.dotted_string == oid and isinstance(extension.value, x509.UnrecognizedExtension):
            raw = extension.value.value
            bare = int(oid.removeprefix(FULCIO)) <= _LAST_BARE_EXTENSION
            return raw.decode() if bare else asn1.decode_der(str, raw)
    return ""


def _signs_code(_: object, __: object, usages: x509.ExtendedKeyUsage | None) -> None:
    allowed = {ExtendedKeyUsageOID.CODE_SIGNING, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
    if usages is not None and allowed.isdisjoint(usages):
        raise ValueError("not for signing code")


def _is_authority(_: object, __: object, constraints: x509.BasicConstraints) -> None:
    if not constraints.ca:
        raise ValueError("not an authority")


def _signs_certificates(_: object, __: object, usage: x509.KeyUsage | None) -> None:
    if usage is not None and not usage.key_cert_sign:
        raise ValueError("not for signing certificates")
