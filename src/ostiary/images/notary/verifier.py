"""Decides whether one envelope is a signer's, and is about a digest. Pure, and meant for a thread."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

import orjson
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from ostiary.images.evidence import Rejected
from ostiary.images.keys import read_certificates
from ostiary.images.notary.chains import check_chain, check_validity
from ostiary.images.notary.envelopes import open_envelope
from ostiary.images.notary.timestamps import read_timestamp
from ostiary.images.verifier import MALFORMED, check_annotations
from ostiary.model.image_demand import Signer


class IssuedCertificate(NamedTuple):
    certificate: x509.Certificate
    issuer: x509.Certificate


class Accepted(NamedTuple):
    """The signature holds `until` then, unless one of the certificates is revoked."""

    revocable: list[IssuedCertificate]
    until: datetime


class TrustStore:
    def __init__(self, signer: Signer) -> None:
        self._signer = signer
        self._trusted = read_certificates(f"{signer.certificate}\n{signer.roots}", "the attestor's certs")
        stamping = signer.proofs.timestamp_chain
        self._timestampers = read_certificates(stamping, "the attestor's tsaCerts") if stamping else []

    def accept(self, media_type: str, content: bytes, digest: str) -> Accepted:
        try:
            return self._accept(media_type, content, digest)
        except MALFORMED:
            raise Rejected("malformed signature") from None

    def _accept(self, media_type: str, content: bytes, digest: str) -> Accepted:
        envelope, now = open_envelope(media_type, content), datetime.now(UTC)
        chain = envelope.chain
        if set(chain).isdisjoint(self._trusted):
            raise Rejected("the signature is not produced by a trusted signer")
        check_chain(chain, ExtendedKeyUsageOID.CODE_SIGNING)
        target = orjson.loads(envelope.payload)["targetArtifact"]
        if target["digest"] != digest:
            raise Rejected("the signature is for another image")
        check_annotations(target.get("annotations") or {}, self._signer)
        until = envelope.expiry or datetime.max.replace(tzinfo=UTC)
        if until <= now:
            raise Rejected(f"the signature expired at {until.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}")
        revocable = _vouched_for(chain, self._trusted)
        if not self._timestampers:
            check_validity(chain, now, now)
            return Accepted(revocable, min(until, *(each.not_valid_after_utc for each in chain)))
        stamp = read_timestamp(envelope.timestamp, envelope.signature, self._timestampers)
        check_validity((*chain, *stamp.chain), stamp.earliest, stamp.latest)
        return Accepted(revocable + _vouched_for(stamp.chain, self._timestampers), until)


def _vouched_for(
    chain: Sequence[x509.Certificate], trusted: Sequence[x509.Certificate]
) -> list[IssuedCertificate]:
    """Anyone can write a certificate above the last trusted one, so its addresses are not called."""
    last = max(at for at, each in enumerate(chain) if each in trusted)
    return [IssuedCertificate(*pair) for pair in pairwise(chain[: last + 2])]
