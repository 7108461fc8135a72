"""Revoked certificates, by OCSP and by CRL, from an authority on loopback."""

import itertools

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.x509 import ocsp
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtendedKeyUsageOID

from tests.support.classic_policies import classic
from tests.support.file_server import FileServer
from tests.support.notary import DAY, NOW, authority, leaf, sign
from tests.support.private_sigstore import DER
from tests.support.signed_images import pod_of

ROOT = authority()
GOOD, REVOKED, UNKNOWN = ocsp.OCSPCertStatus.GOOD, ocsp.OCSPCertStatus.REVOKED, ocsp.OCSPCertStatus.UNKNOWN
HOLD, RELEASE = x509.ReasonFlags.certificate_hold, x509.ReasonFlags.remove_from_crl
TAGS = itertools.count()


@pytest.fixture
def server():
    with FileServer() as server:
        yield server


def points(url):
    return [x509.DistributionPoint([x509.UniformResourceIdentifier(url)], None, None, None)]


def by_crl(server):
    return x509.CRLDistributionPoints(points(f"{server.url}/crl")), False


def by_ocsp(server):
    place = x509.UniformResourceIdentifier(f"{server.url}/ocsp")
    return x509.AuthorityInformationAccess(
        [x509.AccessDescription(AuthorityInformationAccessOID.OCSP, place)]
    ), False


def crl(*revoked, issuer=ROOT, end=NOW + DAY, number=1, reason=None, extensions=()):
    builder = x509.CertificateRevocationListBuilder(issuer.certificate.subject, NOW - DAY, end)
    for value, critical in ((x509.CRLNumber(number), False), *extensions):
        builder = builder.add_extension(value, critical)
    for each in revoked:
        entry = x509.RevokedCertificateBuilder(each.certificate.serial_number, NOW)
        entry = entry.add_extension(x509.CRLReason(reason), False) if reason else entry
        builder = builder.add_revoked_certificate(entry.build())
    return builder.sign(issuer.key, hashes.SHA256()).public_bytes(DER)


def response(about, status=GOOD, responder=ROOT, end=NOW + DAY):
    since = NOW if status is REVOKED else None
    return (
        ocsp.OCSPResponseBuilder()
        .add_response(about.certificate, ROOT.certificate, hashes.SHA1(), status, NOW - DAY, end, since, None)
        .responder_id(ocsp.OCSPResponderEncoding.HASH, responder.certificate)
        .certificates([responder.certificate])
        .sign(responder.key, hashes.SHA256())
        .public_bytes(DER)
    )


@pytest.fixture
def judge(signed, admit, server):
    def judge(signer, helper_hosts=(server.host,)):
        tag = f"v{next(TAGS)}"
        sign(signed.registry, "revocable", signed.registry.push("revocable", tag), signer)
        policy = classic(signed.rule({"certificates": {"cert": ROOT.pem}}, type="Notary"))
        return admit(policy, pod_of(signed.image("revocable", tag)), helper_hosts=helper_hosts)

    return judge


def scope(url, only_authorities=False):
    names = [x509.UniformResourceIdentifier(url)]
    return [(x509.IssuingDistributionPoint(names, None, False, only_authorities, None, False, False), True)]


def test_a_crl_counts_only_if_it_is_the_issuers_fresh_and_whole(server, judge):
    signer = leaf(ROOT, by_crl(server))
    unknown = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.2.3"), b"\x05\x00")
    for served, status, words in (
        (crl(leaf(ROOT)), "pass", ""),
        (crl(extensions=scope(f"{server.url}/crl")), "pass", ""),
        (crl(signer), "fail", "is revoked"),
        (crl(issuer=authority()), "error", "not signed by the issuer"),
        (crl(end=NOW - DAY / 2), "error", "out of date"),
        (crl(extensions=scope(f"{server.url}/other")), "error", "other certificates"),
        (crl(extensions=scope(f"{server.url}/crl", True)), "error", "other certificates"),
        (crl(extensions=[(x509.DeltaCRLIndicator(1), True)]), "error", "only a delta"),
        (crl(extensions=[(unknown, True)]), "error", "unknown critical"),
        (b"junk", "error", "cannot tell"),
        (None, "error", "status 404"),
    ):
        server.files["/crl"] = served
        found = judge(signer)
        assert (found.status, words in found.message) == (status, True), found.message


def test_a_revoked_intermediate_takes_its_leaves_along(server, judge):
    issuing = authority("issuing", ROOT, by_crl(server))
    server.files["/crl"] = crl(issuing)
    assert '"CN=issuing" is revoked' in judge(leaf(issuing)).message


def test_a_delta_crl_revokes_and_releases(server, judge):
    signer = leaf(ROOT, by_crl(server))
    freshest = [(x509.FreshestCRL(points(f"{server.url}/delta")), False)]

    def delta(*revoked, since=1, **more):
        return crl(*revoked, number=3, extensions=[(x509.DeltaCRLIndicator(since), True)], **more)

    for base, changes, status in (
        (crl(extensions=freshest), delta(), "pass"),
        (crl(extensions=freshest), delta(signer), "fail"),
        (crl(signer, reason=HOLD, extensions=freshest), delta(signer, reason=RELEASE), "pass"),
        (crl(signer, extensions=freshest), delta(signer, reason=RELEASE), "fail"),
        (crl(extensions=freshest), delta(since=2), "error"),
        (crl(extensions=freshest), None, "error"),
    ):
        server.files |= {"/crl": base, "/delta": changes}
        assert judge(signer).status == status


def test_ocsp_counts_only_from_the_issuer_or_its_responder(server, judge):
    signer = leaf(ROOT, by_ocsp(server))
    for served, status in (
        (response(signer), "pass"),
        (response(signer, responder=leaf(ROOT, purpose=ExtendedKeyUsageOID.OCSP_SIGNING)), "pass"),
        (response(signer, REVOKED), "fail"),
        (response(signer, UNKNOWN), "error"),
        (response(signer, responder=signer), "error"),
        (response(signer, responder=leaf(authority(), purpose=ExtendedKeyUsageOID.OCSP_SIGNING)), "error"),
        (response(signer, end=NOW - DAY / 2), "error"),
        (response(leaf(ROOT)), "error"),
    ):
        server.files["/ocsp/"] = served
        assert judge(signer).status == status


def test_the_crl_stands_in_for_a_responder_that_is_down(server, judge):
    signer = leaf(ROOT, by_ocsp(server), by_crl(server))
    server.files["/crl"] = crl(signer)
    assert judge(signer).status == "fail"


def test_a_certificate_cannot_have_a_private_address_called(server, judge):
    server.files["/crl"] = crl()
    found = judge(leaf(ROOT, by_crl(server)), helper_hosts=())
    assert (found.status, "--registry-helper-host" in found.message) == ("error", True)
    assert judge(leaf(authority(), by_crl(server))).status == "fail"
    assert server.asked == []
