"""Decides which signatures are a signer's, and are about a digest. Pure, and meant for a thread."""

from collections.abc import Sequence
from datetime import UTC, datetime

import orjson
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from ostiary.images import proofs
from ostiary.images.certificates import chain_of, check_identity
from ostiary.images.evidence import SIMPLE_SIGNING, Rejected, Signature
from ostiary.images.keys import certificates_in, read_certificates, read_keys, signed_by, usual_hash
from ostiary.images.trust import Authority, Trust
from ostiary.model.image_demand import Signer
from ostiary.model.values import Json, JsonObject, dig

_IN_TOTO = "application/vnd.in-toto+json"
_MAX_REASONS = 3
_MAX_REASON_LENGTH = 500
# What content of the wrong shape raises. Anyone who can push wrote it, so it must not hide a good signature.
MALFORMED = (
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError, UnsupportedAlgorithm),
    *(x509.DuplicateExtension, x509.InvalidVersion, x509.UnsupportedGeneralNameType),
)


def judge(
    signatures: Sequence[Signature], digest: str, signer: Signer, predicate_type: str, trust_root: str
) -> JsonObject:
    """Give the answer to a Demand."""
    verifier = SignerCheck(signer, trust_root)
    statements, reasons = [], []
    for signature in signatures:
        if signer.bundles_only and not signature.bundled:
            continue
        try:
            claim = orjson.loads(signature.payload)
            if predicate_type and (signature.payload_type, claim.get("predicateType")) != (
                _IN_TOTO,
                predicate_type,
            ):
                continue
            verifier.check(signature)
            annotations = _annotations_for(digest, signature.payload_type, claim)
            if not predicate_type:
                check_annotations(annotations, signer)
                return {"statements": []}
            statements.append(claim)
        except Rejected as error:
            reasons.append(str(error))
        except MALFORMED:
            reasons.append("malformed signature")
    return {"statements": statements} if statements else no_match(reasons, predicate_type)


def no_match(reasons: Sequence[str], predicate_type: str = "") -> JsonObject:
    """The answer when each signature was rejected for one of these reasons."""
    sought = "attestations" if predicate_type else "signatures"
    if reasons:
        shown = list(dict.fromkeys(each[:_MAX_REASON_LENGTH] for each in reasons))[:_MAX_REASONS]
        return {"failure": f"no matching {sought}: {'; '.join(shown)}"}
    return {"failure": f"no {sought} found" + (predicate_type and f" for predicate type {predicate_type}")}


class SignerCheck:
    def __init__(self, signer: Signer, trust_root: str) -> None:
        self._signer = signer
        self._trust = Trust(signer.proofs, trust_root)
        self._keys = read_keys(signer.key, "the attestor's key") if signer.key else []
        self._pinned = (
            read_certificates(signer.certificate, "the attestor's cert") if signer.certificate else []
        )
        self._roots = read_certificates(signer.roots, "the attestor's chain") if signer.roots else []

    def check(self, signature: Signature) -> None:
        self.check_signer(signature, self._key_that_made(signature, self.possible_keys(signature)))

    def possible_keys(self, signature: Signature) -> Sequence[PublicKeyTypes]:
        return self._keys or [self._certificates(signature)[0].public_key()]

    def check_signer(self, signature: Signature, key: PublicKeyTypes) -> None:
        """Check all but whether the key, one of the possible ones, made the signature."""
        if self._keys:
            self._vouched_times(signature, key)
            return
        leaf, *others = self._certificates(signature)
        if self._roots or not self._pinned:
            authorities = [Authority(self._roots)] if self._roots else self._trust.authorities()
            chain = chain_of(leaf, others, authorities)
            check_identity(leaf, self._signer)
            if not self._signer.proofs.ignore_sct:
                proofs.check_sct(chain, self._trust.certificate_logs())
        for moment in self._vouched_times(signature, key) or [datetime.now(UTC)]:
            if not leaf.not_valid_before_utc <= moment <= leaf.not_valid_after_utc:
                raise Rejected(f"the certificate was not valid at {moment:%Y-%m-%dT%H:%M:%SZ}")

    def _certificates(self, signature: Signature) -> list[x509.Certificate]:
        offered = self._pinned or [each for raw in signature.certificates for each in certificates_in(raw)]
        if not offered:
            raise Rejected("no certificate found on signature")
        return offered

    def _key_that_made(self, signature: Signature, keys: Sequence[PublicKeyTypes]) -> PublicKeyTypes:
        named = self._signer.hash
        for key in keys:
            # sha256 is also the default, and cosign 3 picks a longer hash for a longer curve.
            for hash_name in {named, usual_hash(key)} if named == "sha256" else {named}:
                if signed_by(key, signature.signature, signature.signed, hash_name, self._signer.pss):
                    return key
        raise Rejected("invalid signature")

    def _vouched_times(self, signature: Signature, key: PublicKeyTypes) -> list[datetime]:
        demanded = self._signer.proofs
        timeless = self._keys and demanded.ignore_log and not demanded.timestamp_chain
        stamped = signature.timestamps and not timeless
        times = proofs.stamped_at(signature, self._trust.timestampers()) if stamped else []
        if demanded.timestamp_chain and not times:
            raise Rejected("the signature has no timestamp from the trusted authority")
        if not demanded.ignore_log:
            times += proofs.logged_at(
                signature, key, self._trust.logs(), min(times, default=datetime.now(UTC))
            )
        return times


def _annotations_for(digest: str, payload_type: str, claim: JsonObject) -> JsonObject:
    """Return what was signed beside the digest, or reject a claim about another image."""
    if payload_type == SIMPLE_SIGNING:
        if _in_any_case(claim, "critical", "image", "docker-manifest-digest") == digest:
            return _in_any_case(claim, "optional") or {}
    elif payload_type == _IN_TOTO:
        algorithm, _, value = digest.partition(":")
        for subject in claim["subject"]:
            if dig(subject, "digest", algorithm) == value:
                return subject.get("annotations") or {}
    raise Rejected("the signature is for another image")


def _in_any_case(value: Json, *names: str) -> Json:
    """cosign reads these keys in any letter case, and its specification has `Docker-manifest-digest`."""
    for name in names:
        value = (
            {key.lower(): item for key, item in value.items()}.get(name) if isinstance(value, dict) else None
        )
    return value


def check_annotations(found: JsonObject, signer: Signer) -> None:
    for name, wanted in signer.annotations:
        if found.get(name) != wanted:
            raise Rejected(f"annotations mismatch: {name} is {found.get(name)!r}, not {wanted!r}")
