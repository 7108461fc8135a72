"""Each requirement of the Notary Project's signature specification, in both envelopes."""

import json
from datetime import timedelta
from functools import partial

import cbor2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from ostiary.images.evidence import Rejected
from ostiary.images.notary.verifier import TrustStore
from ostiary.model.image_demand import Proofs, Signer
from tests.support.notary import (
    COSE,
    DAY,
    EXPIRY,
    JWS,
    NOW,
    SCHEME,
    Holder,
    authority,
    envelope,
    leaf,
    timestamp,
    usage,
)
from tests.support.private_sigstore import new_key

TARGET = {
    "mediaType": "application/vnd.oci.image.manifest.v1+json",
    "digest": "sha256:" + "a" * 64,
    "size": 1,
}
ROOT = authority()
ISSUING = authority("issuing", ROOT)
SIGNER = leaf(ISSUING)
either_form = pytest.mark.parametrize("form", [JWS, COSE], ids=["jws", "cose"])


def accept(form, content, trusted=ROOT, **signer):
    return TrustStore(Signer(roots=trusted.pem, notary=True, **signer)).accept(
        form, content, TARGET["digest"]
    )


@either_form
@pytest.mark.parametrize(
    "key",
    [
        pytest.param(rsa.generate_private_key(65537, 2048), id="PS256"),
        pytest.param(rsa.generate_private_key(65537, 3072), id="PS384"),
        pytest.param(new_key(), id="ES256"),
        pytest.param(ec.generate_private_key(ec.SECP384R1()), id="ES384"),
        pytest.param(ec.generate_private_key(ec.SECP521R1()), id="ES512"),
    ],
)
def test_only_the_certificates_key_signs(form, key):
    signer = leaf(ISSUING, key=key)
    assert accept(form, envelope(form, signer, TARGET)).until == NOW + DAY
    other = {"digest": "sha256:" + "b" * 64}
    forged = envelope(form, signer, TARGET | other)
    if form == JWS:
        forged = json.dumps(
            json.loads(forged) | {"payload": json.loads(envelope(JWS, signer, TARGET))["payload"]}
        )
    else:
        forged = forged.replace(b"b" * 64, b"a" * 64)
    with pytest.raises(Rejected, match="invalid signature"):
        accept(form, forged)
    with pytest.raises(Rejected, match="another image"):
        accept(form, envelope(form, signer, TARGET | other))


@pytest.mark.parametrize("trusted", [ROOT, ISSUING, SIGNER], ids=["root", "intermediate", "leaf"])
def test_any_certificate_of_the_chain_may_be_the_trusted_one(trusted):
    asked = [each.certificate for each in accept(JWS, envelope(JWS, SIGNER, TARGET), trusted).revocable]
    assert asked == SIGNER.chain[: 1 if trusted is SIGNER else 2]


def test_a_self_signed_leaf_is_a_whole_chain():
    alone = leaf()
    assert accept(JWS, envelope(JWS, alone, TARGET), alone).revocable == []
    with pytest.raises(Rejected, match="trusted signer"):
        accept(JWS, envelope(JWS, leaf(), TARGET), alone)


@either_form
@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"alg": "none"}, "must be ES256"),
        ({"alg": "ES384"}, "must be ES256"),
        ({"cty": "application/json"}, "content type"),
        ({"crit": None}, "marked as critical"),
        ({"crit": [SCHEME, "x"], "x": 1}, "unknown critical header x"),
        ({"crit": [SCHEME, EXPIRY]}, "both present and marked"),
        ({EXPIRY: NOW + DAY}, "both present and marked"),
        ({EXPIRY: NOW, "crit": [SCHEME, EXPIRY]}, "expired at"),
        ({EXPIRY: "soon", "crit": [SCHEME, EXPIRY]}, "malformed"),
        ({SCHEME: "notary.x509.signingAuthority"}, "signing scheme"),
        ({"io.cncf.notary.authenticSigningTime": NOW}, "signing scheme"),
        ({"io.cncf.notary.signingTime": None}, "malformed"),
        ({"io.cncf.notary.verificationPlugin": "com.example"}, "plugin com.example"),
    ],
)
def test_a_wrong_header_is_rejected(form, headers, reason):
    with pytest.raises(Rejected, match=reason):
        accept(form, envelope(form, SIGNER, TARGET, headers))


@either_form
def test_a_verdict_ends_with_the_signature(form):
    soon = NOW + DAY / 2
    assert (
        accept(form, envelope(form, SIGNER, TARGET, {EXPIRY: soon, "crit": [EXPIRY, SCHEME]})).until == soon
    )


def below(*extensions, **more):
    return leaf(authority("issuing", ROOT, *extensions, **more))


@pytest.mark.parametrize(
    ("signer", "reason"),
    [
        pytest.param(leaf(authority()), "trusted signer", id="a root of the same name"),
        pytest.param(leaf(ROOT, end=NOW - DAY / 2), "not valid at", id="expired"),
        pytest.param(leaf(ROOT, start=NOW + DAY / 2), "not valid at", id="not yet valid"),
        pytest.param(below(end=NOW - DAY / 2), "issuing.* not valid at", id="expired issuer"),
        pytest.param(leaf(ROOT, purpose=ExtendedKeyUsageOID.SERVER_AUTH), "another purpose", id="for TLS"),
        pytest.param(leaf(ROOT, purpose=ExtendedKeyUsageOID.TIME_STAMPING), "another purpose", id="for time"),
        pytest.param(
            leaf(ROOT, purpose=ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE), "another purpose", id="any"
        ),
        pytest.param(Holder("signer", ROOT), "key usage", id="no key usage"),
        pytest.param(leaf(ROOT, (usage("digital_signature"), False)), "key usage", id="usage not critical"),
        pytest.param(leaf(ROOT, usage("digital_signature", "key_encipherment")), "key usage", id="enciphers"),
        pytest.param(ISSUING, "an authority's", id="an authority signs"),
        pytest.param(
            leaf(Holder("other", ROOT, usage("key_cert_sign"))), "basic constraints", id="a leaf issues"
        ),
        pytest.param(below(x509.BasicConstraints(False, None)), "basic constraints", id="no authority"),
        pytest.param(below(usage("crl_sign")), "signing certificates", id="may not issue"),
        pytest.param(
            leaf(authority("second", authority("first", ROOT, x509.BasicConstraints(True, 0)))),
            "path length",
            id="too deep",
        ),
        pytest.param(
            leaf(ROOT, key=rsa.generate_private_key(65537, 1024)), "signing key must", id="short key"
        ),
        pytest.param(
            leaf(ROOT, key=ec.generate_private_key(ec.SECP256K1())), "signing key must", id="other curve"
        ),
    ],
)
def test_a_wrong_certificate_is_rejected(signer, reason):
    with pytest.raises(Rejected, match=reason):
        accept(JWS, envelope(JWS, signer, TARGET))


def test_a_trusted_certificate_counts_only_in_its_place():
    stranger = leaf(authority())
    for signer, chain, reason in (
        (stranger, [stranger.certificate, ROOT.certificate], "not issued by the next"),
        (stranger, [*stranger.chain, ROOT.certificate], "not issued by the next"),
        (SIGNER, [SIGNER.certificate, ROOT.certificate, ISSUING.certificate], "not issued by the next"),
        (SIGNER, [*SIGNER.chain, ROOT.certificate], "does not end the chain"),
        (stranger, SIGNER.chain, "invalid signature"),
    ):
        with pytest.raises(Rejected, match=reason):
            accept(JWS, envelope(JWS, signer, TARGET, chain=chain))
    with pytest.raises(Rejected, match="is no root"):
        accept(JWS, envelope(JWS, SIGNER, TARGET, chain=SIGNER.chain[:2]), ISSUING)


def test_annotations_are_those_of_the_payload():
    content = envelope(JWS, SIGNER, TARGET | {"annotations": {"team": "shop"}})
    accept(JWS, content, annotations=(("team", "shop"),))
    with pytest.raises(Rejected, match="annotations mismatch"):
        accept(JWS, content, annotations=(("team", "bank"),))


@either_form
def test_with_tsa_certs_a_trusted_timestamp_gives_the_time(form, tmp_path):
    clock = authority("clock")
    stamper = leaf(authority("clock's issuer", clock), purpose=ExtendedKeyUsageOID.TIME_STAMPING)
    stamp = partial(timestamp, tmp_path, stamper)

    def stamped(signer=SIGNER, stamp=stamp, trusted=clock):
        return accept(
            form, envelope(form, signer, TARGET, stamp=stamp), proofs=Proofs(timestamp_chain=trusted.pem)
        )

    accepted = stamped()
    assert accepted.until > NOW + timedelta(days=365), "the signature outlives its certificate"
    assert stamper.certificate in [each.certificate for each in accepted.revocable]
    for change, reason in (
        ({"stamp": None}, "no timestamp"),
        ({"stamp": lambda _: stamp(b"another signature")}, "not a trusted authority's"),
        ({"stamp": lambda _: b"junk"}, "not a trusted authority's"),
        ({"trusted": authority("clock")}, "not a trusted authority's"),
        ({"signer": leaf(ROOT, end=NOW - DAY / 2)}, "not valid at"),
    ):
        with pytest.raises(Rejected, match=reason):
            stamped(**change)


@either_form
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[]",
        b"\x81" * 100_000,
        b'{"x":' * 50_000,
        cbor2.dumps(cbor2.CBORTag(18, [b"\x01", {}, None, b""])),
        cbor2.dumps(cbor2.CBORTag(18, [b"\xa0", {33: [b"x"]}, b"", b""])),
        cbor2.dumps(cbor2.CBORTag(35, "(a+)+")),
    ],
    ids=lambda content: content[:8].hex(),
)
def test_what_is_no_envelope_is_rejected(form, content):
    with pytest.raises(Rejected, match="malformed"):
        accept(form, content)
