"""Builds and checks a chain of certificates by the rules of Go's `crypto/x509`.

The library's own verifier has a browser's rules, which refuse Ed25519 and allow some chains that Go does not.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from ipaddress import ip_address

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from msgspec import Struct

from ostiary.lang.rego.builtins.certificate_fields import EXTENDED_USAGES, certificate_fields
from ostiary.lang.rego.builtins.certificate_names import covers_host, names_are_permitted
from ostiary.lang.rego.builtins.pem import MIN_RSA_BITS
from ostiary.lang.scope import Context
from ostiary.model.duration import SECOND
from ostiary.model.values import JsonObject

USAGE_NAMES = [f"KeyUsage{name}" for name in EXTENDED_USAGES.values()]

_SIGNATURE_COST = 4000
_MAX_SIGNATURES = 100  # Go's
# By Go's numbers: RSA, RSA-PSS and ECDSA with SHA-256 or longer, and Ed25519.
_SOUND_SIGNATURES = (4, 5, 6, 10, 11, 12, 13, 14, 15, 16)
_SIGNS_CERTIFICATES = 1 << 5
_ANY_USAGE = 0
_ANY_POLICY = "2.5.29.32.0"
_NEVER_CRITICAL = (x509.SubjectKeyIdentifier, x509.AuthorityKeyIdentifier, x509.AuthorityInformationAccess)


class VerifyOptions(Struct, frozen=True, forbid_unknown_fields=True):
    DNSName: str = ""
    CurrentTime: int | None = None
    KeyUsages: list[str] = []
    MaxConstraintComparisons: int = 0  # Go no longer reads it.


class ParsedCertificate(Struct, frozen=True, eq=False):
    certificate: x509.Certificate
    fields: JsonObject

    @property
    def identity(self) -> list[object]:
        keys = ("RawSubject", "RawSubjectPublicKeyInfo", "DNSNames", "EmailAddresses", "IPAddresses", "URIs")
        return [self.fields[key] for key in keys]


def parse_certificate(der: bytes) -> ParsedCertificate:
    """Raises ValueError for one that Go would not read."""
    certificate = x509.load_der_x509_certificate(der)
    if certificate.serial_number < 0 or any(
        each.critical and isinstance(each.value, _NEVER_CRITICAL) for each in certificate.extensions
    ):
        raise ValueError
    return ParsedCertificate(certificate, certificate_fields(certificate))


def verified_chain(
    context: Context, given: Sequence[ParsedCertificate], options: VerifyOptions
) -> list[ParsedCertificate]:
    """From the last certificate up to the first, which alone is trusted. Raises ValueError if there is none."""
    root, *between, leaf = given
    seconds = context.now if options.CurrentTime is None else options.CurrentTime / SECOND
    now = datetime.fromtimestamp(seconds, UTC)
    if not (_is_usable(root, now) and _is_usable(leaf, now)):
        raise ValueError
    if options.DNSName and not _is_for(leaf.fields, options.DNSName):
        raise ValueError
    usages = [USAGE_NAMES.index(each) for each in options.KeyUsages or ["KeyUsageServerAuth"]]
    for chain in _chains(context, leaf, [each for each in between if _is_usable(each, now)], root):
        certificates, fields = [each.certificate for each in chain], [each.fields for each in chain]
        if (
            _allows(fields, usages)
            and _has_policy(fields[:-1])
            and names_are_permitted(context, certificates)
        ):
            return chain
    raise ValueError


def _chains(
    context: Context, leaf: ParsedCertificate, between: list[ParsedCertificate], root: ParsedCertificate
) -> Iterator[list[ParsedCertificate]]:
    signatures = 0

    def extended(chain: list[ParsedCertificate]) -> Iterator[list[ParsedCertificate]]:
        nonlocal signatures
        context.charge(len(between))
        for issuer in (root, *between):
            if issuer.fields["RawSubject"] != chain[-1].fields["RawIssuer"]:
                continue
            context.charge(len(chain))
            if any(issuer.identity == each.identity for each in chain):
                continue
            if (signatures := signatures + 1) > _MAX_SIGNATURES:
                return
            context.charge(_SIGNATURE_COST)
            if _may_issue(issuer.fields, len(chain) - 1, issuer is root) and _has_signed(issuer, chain[-1]):
                yield from [[*chain, root]] if issuer is root else extended([*chain, issuer])

    return iter([[leaf]]) if leaf.certificate == root.certificate else extended([leaf])


def _is_usable(link: ParsedCertificate, now: datetime) -> bool:
    certificate = link.certificate
    return (
        certificate.not_valid_before_utc <= now <= certificate.not_valid_after_utc
        and not link.fields["UnhandledCriticalExtensions"]
        and not any(each.critical and not _may_be_critical(each.value) for each in certificate.extensions)
    )


def _may_be_critical(extension: x509.ExtensionType) -> bool:
    """Go knows four kinds of name, so it cannot honour an extension that is about others."""
    known = (x509.DNSName, x509.RFC822Name, x509.IPAddress, x509.UniformResourceIdentifier)
    if isinstance(extension, x509.NameConstraints):
        names = (*(extension.permitted_subtrees or ()), *(extension.excluded_subtrees or ()))
        return all(isinstance(each, known) for each in names)
    if isinstance(extension, x509.SubjectAlternativeName):
        return any(isinstance(each, known) for each in extension)
    return True


def _may_issue(issuer: JsonObject, authorities_below: int, is_root: bool) -> bool:
    if issuer["KeyUsage"] and not issuer["KeyUsage"] & _SIGNS_CERTIFICATES:
        return False
    if not issuer["BasicConstraintsValid"]:
        return is_root and issuer["Version"] < 3
    return issuer["IsCA"] and not 0 <= issuer["MaxPathLen"] < authorities_below


def _has_signed(issuer: ParsedCertificate, subject: ParsedCertificate) -> bool:
    key = issuer.fields["PublicKey"]
    is_weak = isinstance(key, dict) and "N" in key and key["N"].bit_length() < MIN_RSA_BITS
    if not key or is_weak or subject.fields["SignatureAlgorithm"] not in _SOUND_SIGNATURES:
        return False
    try:
        subject.certificate.verify_directly_issued_by(issuer.certificate)
    except (InvalidSignature, UnsupportedAlgorithm, TypeError, ValueError):
        return False
    return True


def _is_for(leaf: JsonObject, host: str) -> bool:
    try:
        return str(ip_address(host.strip("[]"))) in (leaf["IPAddresses"] or ())
    except ValueError:
        return any(covers_host(name, host) for name in leaf["DNSNames"] or ())


def _allows(chain: list[JsonObject], wanted: list[int]) -> bool:
    limits = [
        each["ExtKeyUsage"] or () for each in chain if each["ExtKeyUsage"] or each["UnknownExtKeyUsage"]
    ]
    return _ANY_USAGE in wanted or any(
        all(usage in listed or _ANY_USAGE in listed for listed in limits) for usage in wanted
    )


def _has_policy(chain: list[JsonObject]) -> bool:
    """Where a certificate demands it, all but the root must share a policy. Mappings are not followed."""
    mappings = [each for fields in chain for each in fields["PolicyMappings"] or ()]
    if any(_ANY_POLICY in each.values() for each in mappings):
        return False
    if not any(_is_set(fields, "RequireExplicitPolicy", at) for at, fields in enumerate(chain)):
        return True
    listed = [set(fields["Policies"] or ()) for fields in chain]
    if any(_is_set(fields, "InhibitAnyPolicy", at - 1) for at, fields in enumerate(chain)):
        listed = [each - {_ANY_POLICY} for each in listed]
    named = [each for each in listed if _ANY_POLICY not in each]
    return not mappings and (not named or bool(set.intersection(*named)))


def _is_set(fields: JsonObject, counter: str, certificates_below: int) -> bool:
    """Whether a constraint that skips some certificates takes effect within the chain."""
    skipped: int = fields[counter]
    return (skipped > 0 or bool(fields[f"{counter}Zero"])) and skipped <= certificates_below
