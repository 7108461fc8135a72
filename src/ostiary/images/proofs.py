"""What third parties vouch for: log entries, signed timestamps and certificate transparency.

All of it is checked offline. sigstore's own verifier takes only bundles with a Fulcio certificate, so its
parts are used here; they are slow to import, and so are imported when a proof needs them.
"""

import base64
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from ostiary.images.evidence import LogEntry, Rejected, Signature
from ostiary.images.keys import der_of, digest_by, key_in, signed_by, usual_hash
from ostiary.images.trust import Authority, Log
from ostiary.model.values import Json

_LOGGED_HASHES = {"SHA2_256": "sha256", "SHA2_384": "sha384", "SHA2_512": "sha512"}


class _Keyring:
    """Stands in for sigstore's, which cannot be made from bare keys."""

    def __init__(self, logs: Sequence[Log]) -> None:
        self._logs = logs

    def verify(self, *, key_id: bytes, signature: bytes, data: bytes) -> None:
        if not any(signed_by(log.key, signature, data, usual_hash(log.key)) for log in self._logs):
            raise Rejected("no trusted log signed it")


def logged_at(
    signature: Signature, key: PublicKeyTypes, logs: Sequence[Log], now: datetime
) -> list[datetime]:
    """Check that a trusted log holds this very signature. Return when, if the log signed a time."""
    problem = "the signature has no transparency log proof"
    for entry in signature.entries:
        try:
            return _check_entry(entry, signature, key, logs, now)
        except Rejected as error:
            problem = f"invalid transparency log entry: {error}"
    raise Rejected(problem)


def stamped_at(signature: Signature, timestampers: Sequence[Authority]) -> list[datetime]:
    """The times that trusted RFC 3161 authorities gave the signature."""
    import rfc3161_client

    times = []
    for authority in timestampers:
        roots = [each for each in authority.chain if each.subject == each.issuer] or authority.chain[-1:]
        others = [each for each in authority.chain if each not in roots]
        leaf = next((each for each in others if not _is_authority(each)), None)
        builder = rfc3161_client.VerifierBuilder(
            tsa_certificate=leaf, roots=roots, intermediates=[each for each in others if each is not leaf]
        )
        for stamp in signature.timestamps:
            with suppress(ValueError, rfc3161_client.VerificationError):
                response = rfc3161_client.decode_timestamp_response(stamp)
                builder.build().verify_message(response, signature.envelope or signature.signature)
                if authority.period.covers(response.tst_info.gen_time):
                    times.append(response.tst_info.gen_time)
    return times


def check_sct(chain: Sequence[x509.Certificate], logs: Sequence[Log]) -> None:
    leaf, *issuers = chain
    try:
        stamps = leaf.extensions.get_extension_for_class(x509.PrecertificateSignedCertificateTimestamps).value
    except x509.ExtensionNotFound:
        raise Rejected("the certificate has no signed certificate timestamp (SCT)") from None
    from sigstore._internal.sct import verify_sct
    from sigstore.errors import Error

    moment = stamps[0].timestamp.replace(tzinfo=UTC)
    keyring: Any = _Keyring([log for log in logs if log.period.covers(moment)])
    try:
        verify_sct(leaf, issuers, keyring)
    except (Error, Rejected) as error:
        raise Rejected(f"invalid signed certificate timestamp (SCT): {error}") from None


def _is_authority(certificate: x509.Certificate) -> bool:
    return any(
        isinstance(each.value, x509.BasicConstraints) and each.value.ca for each in certificate.extensions
    )


def _check_entry(
    entry: LogEntry, signature: Signature, key: PublicKeyTypes, logs: Sequence[Log], now: datetime
) -> list[datetime]:
    if not _is_about(orjson.loads(entry.body), signature, key):
        raise Rejected("it is about another signature")
    # Only the promise signs the time.
    times = [datetime.fromtimestamp(entry.time, UTC)] if entry.promise else []
    keyring = _Keyring([log for log in logs if log.period.covers(times[0] if times else now)])
    if entry.proved:
        _check_inclusion(entry.proved, keyring)
    if entry.promise or not entry.proved:
        promised = {
            "body": base64.b64encode(entry.body).decode(),
            "integratedTime": entry.time,
            "logID": entry.log_id.hex(),
            "logIndex": entry.index,
        }
        keyring.verify(key_id=entry.log_id, signature=entry.promise, data=orjson.dumps(promised))
    return times


def _check_inclusion(entry: dict[str, Any], keyring: Any) -> None:
    from sigstore._internal.merkle import verify_merkle_inclusion
    from sigstore._internal.rekor.checkpoint import verify_checkpoint
    from sigstore.errors import Error
    from sigstore.models import TransparencyLogEntry
    from sigstore_models.rekor import v1

    # Protobuf's JSON leaves out zeros and empty lists.
    whole = {"logIndex": "0"} | entry
    whole["inclusionProof"] = {"logIndex": "0", "hashes": []} | entry["inclusionProof"]
    try:
        parsed = TransparencyLogEntry(v1.TransparencyLogEntry.from_json(orjson.dumps(whole)))
        verify_merkle_inclusion(parsed)
        verify_checkpoint(keyring, parsed)
    except Error as error:
        raise Rejected(str(error)) from None


def _is_about(body: Json, signature: Signature, key: PublicKeyTypes) -> bool:
    """An entry is about a signature if it holds the same content's hash, the same key and the same bytes."""
    decode, spec = base64.b64decode, body["spec"]
    match body["kind"], body["apiVersion"]:
        case "hashedrekord" | "rekord", "0.0.1":
            content, hashed = signature.signed, spec["data"]["hash"]
            pairs = [(decode(spec["signature"]["content"]), spec["signature"]["publicKey"]["content"])]
        case "dsse", "0.0.1":
            content, hashed = signature.payload, spec["payloadHash"]
            pairs = [(decode(each["signature"]), each["verifier"]) for each in spec["signatures"]]
        case "intoto", "0.0.1":
            content, hashed = signature.envelope, spec["content"]["hash"]
            pairs = [(signature.signature, spec["publicKey"])] if content else []  # The envelope holds it.
        case "intoto", "0.0.2":
            content, hashed = signature.payload, spec["content"]["payloadHash"]
            listed = spec["content"]["envelope"]["signatures"]
            pairs = [(decode(decode(each["sig"])), each["publicKey"]) for each in listed]
        case "hashedrekord", "0.0.2":
            record = spec["hashedRekordV002"]
            content, hashed = signature.signed, _in_hex(record["data"])
            pairs = [_pair(record["signature"])]
        case "dsse", "0.0.2":
            record = spec["dsseV002"]
            content, hashed = signature.payload, _in_hex(record["payloadHash"])
            pairs = list(map(_pair, record["signatures"]))
        case _:
            raise Rejected("its kind is not supported")
    return (
        hashed["algorithm"] in _LOGGED_HASHES.values()
        and digest_by(hashed["algorithm"], content).hex() == hashed["value"]
        and any(
            logged == signature.signature and der_of(key_in(decode(by))) == der_of(key)
            for logged, by in pairs
        )
    )


def _in_hex(hashed: Json) -> dict[str, str]:
    return {
        "algorithm": _LOGGED_HASHES[hashed["algorithm"]],
        "value": base64.b64decode(hashed["digest"]).hex(),
    }


def _pair(logged: Json) -> tuple[bytes, str]:
    verifier = logged["verifier"]
    return base64.b64decode(logged["content"]), (verifier.get("x509Certificate") or verifier["publicKey"])[
        "rawBytes"
    ]
