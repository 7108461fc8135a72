"""Manifests that are signed with Ed25519 and PGP keys, which need the whole message."""

import sys

import pysequoia
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ostiary.model.errors import InputError
from tests.support.cel_policies import compiled, resource
from tests.support.classic_policies import judged, status
from tests.support.command import write
from tests.support.gateway import review_of, serving
from tests.support.private_sigstore import ISSUER, LOG_URL, PEM, SUBJECT, b64, public
from tests.support.signed_manifests import (
    DOMAIN,
    annotated,
    manifests_policy,
    manifests_rule,
    packed,
    text_of,
)

SETTINGS = resource("ConfigMap", "settings", data={"mode": "safe"})
UNSAFE = SETTINGS | {"data": {"mode": "unsafe"}}


def ed25519():
    key = Ed25519PrivateKey.generate()
    return public(key).decode(), key.sign


def pgp():
    key, detached = pysequoia.Tsk.generate("release@shop.example"), pysequoia.SignatureMode.DETACHED
    return str(key.extract_certificate()), lambda text: pysequoia.sign(key.signer(), text, mode=detached)


def carrying(signature, manifest=SETTINGS):
    return annotated(
        manifest, {f"{DOMAIN}/message": packed(text_of(manifest)), f"{DOMAIN}/signature": signature}
    )


@pytest.fixture(params=[ed25519, pgp])
def kind(request):
    return request.param


def test_the_webhook_admits_only_what_the_key_signed(kind, tmp_path):
    (key, sign), (_, forge) = kind(), kind()
    signature = b64(sign(text_of(SETTINGS)))
    subjects = {
        "signed": carrying(signature),
        "changed": carrying(signature) | {"data": UNSAFE["data"]},
        # The front's answer for the first must not stand for this one.
        "another message": carrying(signature, UNSAFE),
        "a stranger's": carrying(b64(forge(text_of(SETTINGS)))),
        "unsigned": carrying(""),
    }
    policy = write(tmp_path / "policy.yaml", manifests_policy({"keys": {"publicKeys": key}}))
    with serving(policy, "--workers=1") as gateway:
        allowed = [name for name, each in subjects.items() if gateway.validate(review_of(each))["allowed"]]
    assert allowed == ["signed"]


@pytest.mark.parametrize(
    "signature", ["not base64", b64(b"junk"), b64(bytes(64)), b64(b"\xc2\x03\x04\x00\x16")]
)
def test_a_malformed_signature_is_a_failure(kind, signature):
    assert status(manifests_rule({"keys": {"publicKeys": kind()[0]}}), carrying(signature)) == "fail"


def test_a_secret_may_hold_the_key(kind, admit):
    key, sign = kind()
    secret = resource("Secret", "key", "ostiary", stringData={"cosign.pub": key})
    bodies, signature = (
        [manifests_policy({"keys": {"secret": {"name": "key"}}}), secret],
        b64(sign(text_of(SETTINGS))),
    )
    assert [admit(bodies, carrying(signature, each)).status for each in (SETTINGS, UNSAFE)] == [
        "pass",
        "fail",
    ]


def test_a_log_that_the_policy_names_is_not_passed_over(kind, admit):
    key, sign = kind()
    policy = manifests_policy({"keys": {"publicKeys": key, "rekor": {"url": LOG_URL}}})
    found = admit(policy, carrying(b64(sign(text_of(SETTINGS)))))
    assert (found.status, "no transparency log proof" in found.message) == ("fail", True), found.message


def test_an_ed25519_key_that_the_requester_offers_needs_an_authority(signed, admit):
    key = Ed25519PrivateKey.generate()
    offered = {f"{DOMAIN}/certificate": packed(signed.sigstore.issue(key).public_bytes(PEM))}
    subject = annotated(carrying(b64(key.sign(text_of(SETTINGS)))), offered)
    for name, reason in ((SUBJECT, "no transparency log proof"), ("other", "subject mismatch")):
        found = admit(manifests_policy({"keyless": {"subject": name, "issuer": ISSUER}}), subject)
        assert (found.status, reason in found.message) == ("fail", True), found.message


def test_a_pgp_key_that_cannot_be_used_is_an_error(monkeypatch):
    key, sign = pgp()
    subject, lines = carrying(b64(sign(text_of(SETTINGS)))), key.strip().splitlines()
    broken = "\n".join((lines[0], "", b64(b"junk"), lines[-1]))
    assert status(manifests_rule({"keys": {"publicKeys": broken}}), subject) == "error"
    monkeypatch.setitem(sys.modules, "pysequoia", None)
    assert "ostiary[images]" in judged(manifests_rule({"keys": {"publicKeys": key}}), subject).message


def test_a_pgp_key_is_refused_for_what_cosign_signs(signed):
    entry = {"keys": {"publicKeys": pgp()[0]}}
    for policy in (signed.classic(entry), manifests_policy(entry, repository="a.test/bundle")):
        with pytest.raises(InputError, match="must be in PEM"):
            compiled(policy)
