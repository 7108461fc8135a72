"""Log entries, timestamps and certificates, each right and then wrong in one way."""

import hashlib
import json
import subprocess
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from ostiary.images.evidence import from_bundle, from_layer
from ostiary.images.verifier import judge
from ostiary.model.image_demand import Proofs, Signer
from tests.support import private_sigstore
from tests.support.needs import program
from tests.support.private_sigstore import (
    DER,
    PEM,
    SIGNED_AT,
    Sigstore,
    b64,
    new_key,
    private_pem,
    public,
    sign,
)

DIGEST = "sha256:" + "a" * 64
TYPE = "application/vnd.in-toto+json"
STATEMENT = json.dumps({"subject": [{"digest": {"sha256": "a" * 64}}], "predicateType": "t"}).encode()
SIGNED = b"DSSEv1 %d %b %d %b" % (len(TYPE), TYPE.encode(), len(STATEMENT), STATEMENT)
SIGSTORE, KEY = Sigstore(), new_key()
CERTIFICATE = SIGSTORE.issue(KEY)
SIGNATURE = sign(KEY, SIGNED)


def envelope(signature=SIGNATURE):
    return {"payloadType": TYPE, "payload": b64(STATEMENT), "signatures": [{"sig": b64(signature)}]}


def record(signature=SIGNATURE, verifier=None):
    return private_sigstore.envelope_record(
        json.dumps(envelope(signature)).encode(), verifier or CERTIFICATE.public_bytes(PEM)
    )


def bundle(*entries, certificate=CERTIFICATE, signature=SIGNATURE, **more):
    material = {
        "certificate": {"rawBytes": b64(certificate.public_bytes(DER))},
        "tlogEntries": entries,
    } | more
    media_type = "application/vnd.dev.sigstore.bundle.v0.3+json"
    return from_bundle(
        json.dumps(
            {"mediaType": media_type, "verificationMaterial": material, "dsseEnvelope": envelope(signature)}
        ).encode()
    )


def failure(signatures, trust_root=None, **signer):
    return judge(signatures, DIGEST, Signer(**signer), "t", trust_root or SIGSTORE.trust_root()).get(
        "failure"
    )


def test_a_whole_bundle_holds():
    assert failure(bundle(SIGSTORE.entry(record()))) is None


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        pytest.param(
            lambda entry: entry.update(integratedTime=str(int(entry["integratedTime"]) + 1)),
            "no trusted log",
            id="another time",
        ),
        pytest.param(
            lambda entry: entry["inclusionProof"].update(hashes=[b64(bytes(32))]),
            "inclusion proof",
            id="another path",
        ),
        pytest.param(
            lambda entry: entry["inclusionProof"].update(
                checkpoint=SIGSTORE.entry(record(b"x"))["inclusionProof"]["checkpoint"]
            ),
            "root hash",
            id="another tree",
        ),
        pytest.param(lambda entry: entry.pop("inclusionProof"), "no transparency log proof", id="no proof"),
        pytest.param(lambda entry: entry.pop("inclusionPromise"), "was not valid at", id="an unsigned time"),
        pytest.param(
            lambda entry: entry.update(Sigstore().entry(record())), "no trusted log", id="another log"
        ),
        pytest.param(
            lambda entry: entry.update(SIGSTORE.entry(record(sign(KEY, SIGNED)))),
            "another signature",
            id="another signature",
        ),
        pytest.param(
            lambda entry: entry.update(SIGSTORE.entry(record(verifier=public(new_key())))),
            "another signature",
            id="another key",
        ),
        pytest.param(
            lambda entry: entry.update(SIGSTORE.entry(record(), SIGNED_AT + timedelta(hours=1))),
            "was not valid at",
            id="logged too late",
        ),
        pytest.param(lambda entry: entry.update(canonicalizedBody=b64(b"[]")), "malformed", id="no record"),
    ],
)
def test_a_changed_log_entry_is_rejected_and_hides_no_good_one(change, reason):
    entry = SIGSTORE.entry(record())
    change(entry)
    assert reason in failure(bundle(entry))
    assert failure(bundle(entry) + bundle(SIGSTORE.entry(record()))) is None


def test_a_retired_log_vouches_for_nothing_later():
    root = json.loads(SIGSTORE.trust_root())
    root["tlogs"][0]["publicKey"]["validFor"]["end"] = (SIGNED_AT - timedelta(minutes=1)).isoformat()
    assert "no trusted log" in failure(bundle(SIGSTORE.entry(record())), json.dumps(root))


def test_a_certificate_must_be_for_signing_code():
    certificate = SIGSTORE.issue(KEY, usage=ExtendedKeyUsageOID.SERVER_AUTH)
    assert "for signing code" in failure(bundle(SIGSTORE.entry(record()), certificate=certificate))


def test_an_attestation_logged_as_intoto():
    stored, pem = json.dumps(envelope()).encode(), CERTIFICATE.public_bytes(PEM)
    for logged, holds in ((stored, True), (stored + b" ", False)):
        spec = {
            "content": {"hash": {"algorithm": "sha256", "value": hashlib.sha256(logged).hexdigest()}},
            "publicKey": b64(pem),
        }
        promise = SIGSTORE.promise(
            json.dumps({"apiVersion": "0.0.1", "kind": "intoto", "spec": spec}).encode()
        )
        notes = {
            "dev.sigstore.cosign/certificate": pem.decode(),
            "dev.sigstore.cosign/bundle": json.dumps(promise),
        }
        assert (failure(from_layer(stored, notes, attestation=True)) is None) == holds


def test_a_signature_as_cosigns_specification_shows_it():
    claim = {"critical": {"image": {"Docker-manifest-digest": DIGEST}}, "Optional": {"team": "a"}}
    payload = json.dumps(claim).encode()
    signature = b64(sign(KEY, payload))
    logged = private_sigstore.signature_record(payload, signature, public(KEY)).replace(
        b"hashedrekord", b"rekord"
    )
    notes = {
        "dev.cosignproject.cosign/signature": signature,
        "dev.sigstore.cosign/bundle": json.dumps(SIGSTORE.promise(logged)),
    }
    found = from_layer(payload, notes, attestation=False)
    signer = Signer(key=public(KEY).decode(), annotations=(("team", "a"),))
    assert judge(found, DIGEST, signer, "", SIGSTORE.trust_root()) == {"statements": []}
    assert "another image" in judge(found, "sha256:" + "b" * 64, signer, "", SIGSTORE.trust_root())["failure"]


def test_a_timestamp_gives_the_time_for_a_log_that_signs_none(tmp_path):
    key = new_key()
    stamper = SIGSTORE.timestamper(key).public_bytes(PEM)
    lines = "[tsa] default_tsa=t [t] serial=serial signer_digest=sha256 default_policy=1.2.3 digests=sha256"
    settings = lines.replace(" ", "\n") + "\ness_cert_id_alg=sha256\n"
    for name, content in {
        "key": private_pem(key),
        "cert": stamper,
        "data": SIGNATURE,
        "conf": settings.encode(),
        "serial": b"01",
    }.items():
        (tmp_path / name).write_bytes(content)
    for words in (
        "-query -data data -sha256 -cert -out query",
        "-reply -config conf -queryfile query -signer cert -inkey key -out reply",
    ):
        subprocess.run(
            [program("openssl"), "ts", *words.split()], cwd=tmp_path, check=True, capture_output=True
        )
    stamps = {"rfc3161Timestamps": [{"signedTimestamp": b64((tmp_path / "reply").read_bytes())}]}

    def stamped(certificate=None, signature=SIGNATURE, root=SIGSTORE.root):
        certificate = certificate or SIGSTORE.issue(KEY, timedelta(days=1))
        verifier = {"x509Certificate": {"rawBytes": b64(certificate.public_bytes(DER))}}
        logged = {
            "data": {"algorithm": "SHA2_256", "digest": b64(hashlib.sha256(SIGNED).digest())},
            "signature": {"content": b64(signature), "verifier": verifier},
        }
        body = {"apiVersion": "0.0.2", "kind": "hashedrekord", "spec": {"hashedRekordV002": logged}}
        entry = SIGSTORE.entry(json.dumps(body).encode())
        del entry["inclusionPromise"], entry["integratedTime"]
        signatures = bundle(
            entry, certificate=certificate, signature=signature, timestampVerificationData=stamps
        )
        return failure(signatures, proofs=Proofs(timestamp_chain=(stamper + root.public_bytes(PEM)).decode()))

    assert stamped() is None
    assert "was not valid at" in stamped(CERTIFICATE)
    assert "no timestamp" in stamped(signature=sign(KEY, SIGNED))
    assert "no timestamp" in stamped(root=Sigstore().root)


@pytest.mark.parametrize(
    ("make", "arguments", "hash_name"),
    [
        pytest.param(
            lambda: rsa.generate_private_key(65537, 2048),
            (padding.PKCS1v15(), hashes.SHA512()),
            "sha512",
            id="RSA",
        ),
        pytest.param(
            lambda: ec.generate_private_key(ec.SECP384R1()),
            (ec.ECDSA(hashes.SHA384()),),
            "sha256",
            id="P-384",
        ),
        pytest.param(ed25519.Ed25519PrivateKey.generate, (), "sha256", id="Ed25519"),
    ],
)
def test_other_kinds_of_key(make, arguments, hash_name):
    key = make()
    signer = {"key": public(key).decode(), "hash": hash_name, "proofs": Proofs(ignore_log=True)}
    assert failure(bundle(signature=key.sign(SIGNED, *arguments)), **signer) is None
    assert "invalid signature" in failure(bundle(signature=key.sign(b"other", *arguments)), **signer)


@pytest.mark.parametrize("content", [b"", b"[]", b"null", b'{"mediaType": 1}', b"[" * 100_000], ids=len)
def test_what_is_no_signature_is_passed_over(content):
    assert from_bundle(content) == from_layer(content, {}, attestation=True) == []
