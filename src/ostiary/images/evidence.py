"""Reads cosign's two formats into one shape. Nothing here is verified yet."""

import base64
import binascii
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct

SIMPLE_SIGNING = "application/vnd.dev.cosign.simplesigning.v1+json"
_ANNOTATION = "dev.sigstore.cosign/"
_LENIENT_BUNDLE = "application/vnd.dev.sigstore.bundle+json;version=0.1"

# What was signed: its bytes, or its digests by the name of their hash.
Content: TypeAlias = bytes | dict[str, bytes]


class Rejected(Exception):
    """One signature does not count, for this reason."""


class LogEntry(Struct, frozen=True):
    """A transparency log's record. `promise` is its signed timestamp; `proved` has its inclusion proof."""

    body: bytes
    log_id: bytes
    index: int
    time: int
    promise: bytes
    proved: dict[str, Any] | None = None


class Signature(Struct, frozen=True):
    payload_type: str
    payload: bytes
    signature: bytes
    signed: Content  # the payload, or its DSSE encoding
    certificates: tuple[bytes, ...] = ()  # in DER or PEM, the signer's first
    entries: tuple[LogEntry, ...] = ()
    timestamps: tuple[bytes, ...] = ()  # RFC 3161 responses
    envelope: bytes = b""  # as stored under an .att tag, which logs and timestamps cover whole
    bundled: bool = False


class _Wire(Struct, rename="camel"):
    pass


class _EnvelopeSignature(_Wire):
    sig: bytes


class _Envelope(_Wire):
    payload_type: str
    payload: bytes
    signatures: list[_EnvelopeSignature]


class _Raw(_Wire):
    raw_bytes: bytes


class _Chain(_Wire):
    certificates: list[_Raw] = []


class _Timestamp(_Wire):
    signed_timestamp: bytes


class _Timestamps(_Wire):
    rfc3161_timestamps: list[_Timestamp] = []


class _Material(_Wire):
    certificate: _Raw | None = None
    x509_certificate_chain: _Chain | None = None
    tlog_entries: list[dict[str, Any]] = []
    timestamp_verification_data: _Timestamps | None = None


class _Bundle(_Wire):
    media_type: str
    verification_material: _Material
    dsse_envelope: _Envelope


def from_layer(content: bytes, annotations: dict[str, str], *, attestation: bool) -> list[Signature]:
    """Read a layer of a `.sig` or an `.att` manifest. One that is malformed holds no signature."""
    try:
        written = (annotations.get(_ANNOTATION + name) for name in ("certificate", "chain"))
        certificates = tuple(text.encode() for text in written if text)
        entries = tuple(promised(each) for each in _annotated(annotations, "bundle"))
        stamps = _annotated(annotations, "rfc3161timestamp")
        timestamps = tuple(base64.b64decode(each["SignedRFC3161Timestamp"]) for each in stamps)
        if attestation:
            envelope = msgspec.json.decode(content, type=_Envelope)
            return _enveloped(envelope, certificates, entries, timestamps, content)
        signature = base64.b64decode(annotations["dev.cosignproject.cosign/signature"])
        return [Signature(SIMPLE_SIGNING, content, signature, content, certificates, entries, timestamps)]
    except (ValueError, LookupError, TypeError, RecursionError, binascii.Error):
        return []


def from_bundle(content: bytes) -> list[Signature]:
    try:
        bundle = msgspec.json.decode(content, type=_Bundle)
        material = bundle.verification_material
        chain = [material.certificate] if material.certificate else []
        chain += (material.x509_certificate_chain or _Chain()).certificates
        stamps = (material.timestamp_verification_data or _Timestamps()).rfc3161_timestamps
        lenient = bundle.media_type == _LENIENT_BUNDLE
        return _enveloped(
            bundle.dsse_envelope,
            tuple(each.raw_bytes for each in chain),
            tuple(_bundled(each) for each in material.tlog_entries if lenient or each.get("inclusionProof")),
            tuple(each.signed_timestamp for each in stamps),
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def _enveloped(
    envelope: _Envelope,
    certificates: tuple[bytes, ...],
    entries: tuple[LogEntry, ...],
    timestamps: tuple[bytes, ...],
    stored: bytes = b"",
) -> list[Signature]:
    kind, payload = envelope.payload_type, envelope.payload
    signed = b"DSSEv1 %d %b %d %b" % (len(kind.encode()), kind.encode(), len(payload), payload)
    return [
        Signature(
            kind, payload, each.sig, signed, certificates, entries[:8], timestamps[:8], stored, not stored
        )
        for each in envelope.signatures[:8]
    ]


def _annotated(annotations: dict[str, str], name: str) -> list[Any]:
    text = annotations.get(_ANNOTATION + name)
    return [msgspec.json.decode(text)] if text else []


def promised(bundle: Any) -> LogEntry:
    entry = bundle["Payload"]
    return LogEntry(
        base64.b64decode(entry["body"]),
        bytes.fromhex(entry["logID"]),
        int(entry["logIndex"]),
        int(entry["integratedTime"]),
        base64.b64decode(bundle["SignedEntryTimestamp"]),
    )


def _bundled(entry: dict[str, Any]) -> LogEntry:
    return LogEntry(
        base64.b64decode(entry["canonicalizedBody"]),
        base64.b64decode(entry["logId"]["keyId"]),
        int(entry.get("logIndex") or 0),
        int(entry.get("integratedTime") or 0),
        base64.b64decode((entry.get("inclusionPromise") or {}).get("signedEntryTimestamp", "")),
        entry if entry.get("inclusionProof") else None,
    )
