"""Judges the signatures that a signed manifest carries in its annotations. Pure, and meant for a thread."""

import base64

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ostiary.images.evidence import Rejected, Signature, promised
from ostiary.images.keys import pem_of
from ostiary.images.verifier import MALFORMED, SignerCheck, no_match
from ostiary.model.compression import gunzip
from ostiary.model.image_demand import PGP_KEY, Demand, MessageSignature, SignedMessage, Signer
from ostiary.model.kms_urls import is_kms_url
from ostiary.model.lookups import LookupFailed, NoSource
from ostiary.model.values import JsonObject

_MAX_PART_BYTES = 64 * 1024


def judge_message(message: SignedMessage, signer: Signer, trust_root: str) -> JsonObject:
    """Give the answer to a Demand."""
    if signer.takes_pgp and signer.key.lstrip().startswith(PGP_KEY):
        return _by_pgp(message, signer)
    verifier, reasons, unless = SignerCheck(signer, trust_root), [], []
    digests = {name: bytes.fromhex(value) for name, value in message.digests}
    for written in message.signatures:
        try:
            signature = _read(written, digests)
            for key in verifier.possible_keys(signature):
                if isinstance(key, Ed25519PublicKey):
                    try:
                        verifier.check_signer(signature, key)
                        unless.append([pem_of(key), written.signature])
                    except Rejected as error:
                        reasons.append(str(error))
            verifier.check(signature)
            return {"statements": []}
        except Rejected as error:
            reasons.append(str(error))
        except ModuleNotFoundError:
            raise LookupFailed("log proofs need sigstore; install `ostiary[images]`") from None
        except MALFORMED:
            reasons.append("malformed signature")
    return no_match(reasons) | {"unless": unless}


def _by_pgp(message: SignedMessage, signer: Signer) -> JsonObject:
    if signer.proofs.timestamp_chain or not signer.proofs.ignore_log:
        return no_match(["a PGP signature has no transparency log proof or timestamp"])
    unless = [[signer.key, each.signature] for each in message.signatures]
    return no_match(["invalid signature"] if unless else []) | {"unless": unless}


def judge_offline(encoded_demand: str) -> JsonObject:
    """With no flags and no Secrets, which is enough for a signer that the policy spells out."""
    demand = msgspec.json.decode(encoded_demand, type=Demand)
    signer = demand.signer
    if not (signer and demand.message) or signer.key_secret or is_kms_url(signer.key):
        raise NoSource("the attestor's key is in a Secret or a key service; add --registry")
    return judge_message(demand.message, signer, "")


def _read(written: MessageSignature, digests: dict[str, bytes]) -> Signature:
    certificates = (_unpacked(written.certificate),) if written.certificate else ()
    entries = (promised(msgspec.json.decode(_unpacked(written.bundle))),) if written.bundle else ()
    return Signature("", b"", base64.b64decode(written.signature), digests, certificates, entries)


def _unpacked(text: str) -> bytes:
    return gunzip(base64.b64decode(text), _MAX_PART_BYTES)
