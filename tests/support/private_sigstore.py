"""A Sigstore instance made for the tests: an authority, a certificate log and a transparency log."""

import base64
import hashlib
import json
import struct
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID, NameOID

SUBJECT = "https://ci.example/shop/release.yaml@refs/heads/main"
ISSUER = "https://login.example"
LOG_URL = "https://log.example"
PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER
# Long enough ago that a ten-minute certificate has expired, as it has for any real keyless signature.
SIGNED_AT = (datetime.now(UTC) - timedelta(hours=2)).replace(microsecond=0)


def b64(content):
    return base64.b64encode(content).decode()


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def public(key, encoding=PEM):
    return key.public_key().public_bytes(encoding, serialization.PublicFormat.SubjectPublicKeyInfo)


def private_pem(key):
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def sign(key, content):
    return key.sign(content, ec.ECDSA(hashes.SHA256()))


def _sha256(content):
    return hashlib.sha256(content).digest()


def _name(text):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _builder(subject, issuer, key, issuer_key, *, authority, lifetime=timedelta(days=30)):
    start = SIGNED_AT - (timedelta(days=1) if authority else timedelta(minutes=1))
    usage = x509.KeyUsage(not authority, False, False, False, False, authority, authority, False, False)
    return (
        x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), start, start + lifetime
        )
        .add_extension(usage, True)
        .add_extension(x509.BasicConstraints(authority, None), True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False)
    )


class Sigstore:
    def __init__(self):
        self.root_key, self.issuing_key, self.ct_key, self.log_key = (new_key() for _ in range(4))
        self.root, self.issuing = (
            _builder(_name(name), _name("root"), key, self.root_key, authority=True).sign(
                self.root_key, hashes.SHA256()
            )
            for name, key in (("root", self.root_key), ("issuing", self.issuing_key))
        )
        self.chain = (self.issuing.public_bytes(PEM) + self.root.public_bytes(PEM)).decode()

    def trust_root(self, logs_of=None):
        since = {"start": f"{SIGNED_AT - timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"}

        def log(key):
            details = {
                "rawBytes": b64(public(key, DER)),
                "keyDetails": "PKIX_ECDSA_P256_SHA_256",
                "validFor": since,
            }
            identity = {"keyId": b64(_sha256(public(key, DER)))}
            return {"baseUrl": LOG_URL, "hashAlgorithm": "SHA2_256", "publicKey": details, "logId": identity}

        chain = {
            "certificates": [{"rawBytes": b64(each.public_bytes(DER))} for each in (self.issuing, self.root)]
        }
        return json.dumps(
            {
                "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
                "certificateAuthorities": [
                    {"uri": "https://ca.example", "certChain": chain, "validFor": since}
                ],
                "tlogs": [log((logs_of or self).log_key)],
                "ctlogs": [log((logs_of or self).ct_key)],
            }
        )

    def issue(self, key, lifetime=timedelta(minutes=10), usage=ExtendedKeyUsageOID.CODE_SIGNING):
        """A certificate as Fulcio makes them, with its signed certificate timestamp."""
        builder = (
            _builder(
                x509.Name([]), _name("issuing"), key, self.issuing_key, authority=False, lifetime=lifetime
            )
            .add_extension(x509.ExtendedKeyUsage([usage]), False)
            .add_extension(x509.SubjectAlternativeName([x509.UniformResourceIdentifier(SUBJECT)]), True)
        )
        for number, value in ((1, ISSUER.encode()), (2, b"push"), (8, asn1.encode_der(ISSUER))):
            oid = x509.ObjectIdentifier(f"1.3.6.1.4.1.57264.1.{number}")
            builder = builder.add_extension(x509.UnrecognizedExtension(oid, value), False)
        body = builder.sign(self.issuing_key, hashes.SHA256()).tbs_certificate_bytes
        moment = struct.pack("!Q", int(SIGNED_AT.timestamp() * 1000))
        issuer = _sha256(public(self.issuing_key, DER))
        signature = sign(
            self.ct_key, b"\0\0" + moment + b"\0\1" + issuer + len(body).to_bytes(3) + body + b"\0\0"
        )
        stamp = b"\0" + _sha256(public(self.ct_key, DER)) + moment + b"\0\0\4\3" + _sized(signature)
        listed = asn1.encode_der(_sized(_sized(stamp)))
        extension = x509.UnrecognizedExtension(ExtensionOID.PRECERT_SIGNED_CERTIFICATE_TIMESTAMPS, listed)
        return builder.add_extension(extension, False).sign(self.issuing_key, hashes.SHA256())

    def timestamper(self, key):
        return (
            _builder(_name("time"), _name("root"), key, self.root_key, authority=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.TIME_STAMPING]), True)
            .sign(self.root_key, hashes.SHA256())
        )

    def promise(self, body, moment=SIGNED_AT):
        """The annotation that cosign puts on a logged signature."""
        log_id = _sha256(public(self.log_key, DER)).hex()
        entry = {"body": b64(body), "integratedTime": int(moment.timestamp()), "logID": log_id, "logIndex": 1}
        return {"SignedEntryTimestamp": b64(sign(self.log_key, _canonical(entry))), "Payload": entry}

    def entry(self, body, moment=SIGNED_AT):
        """A bundle's log entry: the second leaf of two."""
        sibling, log_id = _sha256(b"\0first"), _sha256(public(self.log_key, DER))
        root = _sha256(b"\1" + sibling + _sha256(b"\0" + body))
        note = f"log.example - 1\n2\n{b64(root)}\n"
        checkpoint = (
            f"{note}\n\N{EM DASH} log.example {b64(log_id[:4] + sign(self.log_key, note.encode()))}\n"
        )
        return {
            "logIndex": "1",
            "logId": {"keyId": b64(log_id)},
            "kindVersion": {"kind": json.loads(body)["kind"], "version": json.loads(body)["apiVersion"]},
            "integratedTime": str(int(moment.timestamp())),
            "inclusionPromise": {"signedEntryTimestamp": self.promise(body, moment)["SignedEntryTimestamp"]},
            "inclusionProof": {
                "logIndex": "1",
                "treeSize": "2",
                "rootHash": b64(root),
                "hashes": [b64(sibling)],
                "checkpoint": {"envelope": checkpoint},
            },
            "canonicalizedBody": b64(body),
        }


def signature_record(payload, signature, verifier):
    spec = {
        "data": {"hash": _hashed(payload)},
        "signature": {"content": signature, "publicKey": {"content": b64(verifier)}},
    }
    return _canonical({"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": spec})


def envelope_record(stored, verifier):
    envelope = json.loads(stored)
    spec = {
        "envelopeHash": _hashed(stored),
        "payloadHash": _hashed(base64.b64decode(envelope["payload"])),
        "signatures": [{"signature": envelope["signatures"][0]["sig"], "verifier": b64(verifier)}],
    }
    return _canonical({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec})


def _hashed(content):
    return {"algorithm": "sha256", "value": _sha256(content).hex()}


def _sized(content):
    return len(content).to_bytes(2) + content


def _canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
