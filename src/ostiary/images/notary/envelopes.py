"""Opens a JWS or COSE envelope, and checks that its own certificate's key signed it."""

import base64
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NoReturn

import msgspec
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from msgspec import Struct

from ostiary.images.evidence import Rejected

_PAYLOAD_TYPE = "application/vnd.cncf.notary.payload.v1+json"
_SCHEME = "io.cncf.notary.signingScheme"
_EXPIRY = "io.cncf.notary.expiry"
_SIGNING_TIME = "io.cncf.notary.signingTime"
_AUTHENTIC_TIME = "io.cncf.notary.authenticSigningTime"
_PLUGIN = "io.cncf.notary.verificationPlugin"
_TIMESTAMP = "io.cncf.notary.timestampSignature"
_MAX_CERTIFICATES = 16

_BY_RSA_SIZE = {2048: "PS256", 3072: "PS384", 4096: "PS512"}
_BY_CURVE = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}
_HASHES = {"256": hashes.SHA256(), "384": hashes.SHA384(), "512": hashes.SHA512()}
_COSE_ALGORITHMS = {-37: "PS256", -38: "PS384", -39: "PS512", -7: "ES256", -35: "ES384", -36: "ES512"}
_COSE_ALG, _COSE_CRIT, _COSE_CONTENT_TYPE, _COSE_CHAIN = 1, 2, 3, 33
_CBOR_EPOCH_TIME, _CBOR_SIGN1 = 1, 18


class NotaryEnvelope(Struct, frozen=True):
    payload: bytes
    signature: bytes
    signed: bytes
    headers: Mapping[Any, Any]  # the protected ones, by their names in JWS
    chain: list[x509.Certificate]  # the signer's first; not yet trusted
    timestamp: bytes  # an RFC 3161 token

    @property
    def expiry(self) -> datetime | None:
        return _moment(self.headers[_EXPIRY]) if _EXPIRY in self.headers else None


class _JwsHeader(Struct):
    x5c: list[bytes]
    timestamp: bytes = msgspec.field(name=_TIMESTAMP, default=b"")


class _Jws(Struct, forbid_unknown_fields=True):
    payload: str
    protected: str
    header: _JwsHeader
    signature: str


def open_envelope(media_type: str, content: bytes) -> NotaryEnvelope:
    envelope = _from_cose(content) if media_type == "application/cose" else _from_jws(content)
    _check_signature(envelope)
    _check_headers(envelope.headers)
    return envelope


def _from_jws(content: bytes) -> NotaryEnvelope:
    jws = msgspec.json.decode(content, type=_Jws)
    return NotaryEnvelope(
        _from_base64url(jws.payload),
        _from_base64url(jws.signature),
        f"{jws.protected}.{jws.payload}".encode(),
        msgspec.json.decode(_from_base64url(jws.protected), type=dict),
        _certificates(jws.header.x5c),
        jws.header.timestamp,
    )


def _from_base64url(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)


def _from_cose(content: bytes) -> NotaryEnvelope:
    import cbor2

    def refuse(*_: object) -> NoReturn:
        raise ValueError("an unexpected tag")

    # Left alone, cbor2 would compile patterns and do arithmetic for whoever can push.
    tags: defaultdict[int, Any] = defaultdict(lambda: refuse)
    tags[_CBOR_EPOCH_TIME] = lambda seconds, _: datetime.fromtimestamp(seconds, UTC)
    tags[_CBOR_SIGN1] = lambda parts, _: {_CBOR_SIGN1: parts}

    def decode(encoded: bytes) -> Any:
        try:
            return cbor2.loads(encoded, semantic_decoders=tags, allow_duplicate_keys=False)
        except cbor2.CBORDecodeError as error:
            raise ValueError(error) from None

    protected, unprotected, payload, signature = decode(content)[_CBOR_SIGN1]
    headers = decode(protected)
    named = {
        "alg": _COSE_ALGORITHMS.get(headers.get(_COSE_ALG)),
        "crit": headers.get(_COSE_CRIT),
        "cty": headers.get(_COSE_CONTENT_TYPE),
    }
    return NotaryEnvelope(
        payload,
        signature,
        cbor2.dumps(["Signature1", protected, b"", payload]),
        headers | named,
        _certificates(headers.get(_COSE_CHAIN) or unprotected[_COSE_CHAIN]),
        unprotected.get(_TIMESTAMP, b""),
    )


def _certificates(listed: list[bytes]) -> list[x509.Certificate]:
    if not 0 < len(listed) <= _MAX_CERTIFICATES:
        raise Rejected(f"the signature must hold 1 to {_MAX_CERTIFICATES} certificates")
    return list(map(x509.load_der_x509_certificate, listed))


def _algorithm_of(key: PublicKeyTypes) -> str | None:
    if isinstance(key, rsa.RSAPublicKey):
        return _BY_RSA_SIZE.get(key.key_size)
    return _BY_CURVE.get(key.curve.name) if isinstance(key, ec.EllipticCurvePublicKey) else None


def _check_signature(envelope: NotaryEnvelope) -> None:
    """The key decides the algorithm, and the header only has to agree."""
    key, signature = envelope.chain[0].public_key(), envelope.signature
    algorithm = _algorithm_of(key)
    if algorithm is None:
        raise Rejected("the signing key must be RSA of 2048, 3072 or 4096 bits, or P-256, P-384 or P-521")
    if envelope.headers.get("alg") != algorithm:
        raise Rejected(f"the algorithm must be {algorithm} for the signing key")
    hashing, half = _HASHES[algorithm[2:]], len(signature) // 2
    try:
        if isinstance(key, rsa.RSAPublicKey):
            key.verify(
                signature, envelope.signed, padding.PSS(padding.MGF1(hashing), padding.PSS.AUTO), hashing
            )
        elif isinstance(key, ec.EllipticCurvePublicKey) and len(signature) == (key.key_size + 7) // 8 * 2:
            pair = encode_dss_signature(int.from_bytes(signature[:half]), int.from_bytes(signature[half:]))
            key.verify(pair, envelope.signed, ec.ECDSA(hashing))
        else:
            raise InvalidSignature
    except InvalidSignature:
        raise Rejected("invalid signature") from None


def _check_headers(headers: Mapping[Any, Any]) -> None:
    if _PLUGIN in headers:
        raise Rejected(f"the signature needs the Notation plugin {headers[_PLUGIN]}")
    if headers.get("cty") != _PAYLOAD_TYPE:
        raise Rejected(f"the content type must be {_PAYLOAD_TYPE}")
    # Under the other scheme the signer vouches for the time, which no policy can allow.
    if headers.get(_SCHEME) != "notary.x509" or _AUTHENTIC_TIME in headers:
        raise Rejected("the signing scheme must be notary.x509")
    _moment(headers[_SIGNING_TIME])
    critical, understood = msgspec.convert(headers.get("crit") or [], set[str]), {_SCHEME, _EXPIRY}
    if unknown := critical - understood:
        raise Rejected(f"unknown critical header {min(unknown)}")
    if differing := critical ^ (understood & headers.keys()):
        raise Rejected(f"the header {min(differing)} must be both present and marked as critical")


def _moment(value: object) -> datetime:
    moment = msgspec.convert(value, datetime)
    if moment.tzinfo is None:
        raise ValueError("a time with no zone")
    return moment
