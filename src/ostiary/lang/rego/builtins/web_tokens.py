"""Decodes and verifies JSON Web Tokens. PyJWT reads the keys and checks the signatures."""

import base64
import hmac
import re
from collections.abc import Callable, Hashable
from typing import Annotated, NamedTuple

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_der_public_key
from jwt import PyJWTError
from jwt.algorithms import get_default_algorithms
from msgspec import Struct

from ostiary.lang.rego.builtins import pem
from ostiary.lang.rego.builtins.encodings import from_json
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.values import to_json
from ostiary.lang.scope import Context
from ostiary.model.duration import SECOND
from ostiary.model.values import Json, JsonObject

_LIBRARY = get_default_algorithms()
_KEY_TYPES = {
    "HS": bytes,
    "RS": rsa.RSAPublicKey,
    "PS": rsa.RSAPublicKey,
    "ES": ec.EllipticCurvePublicKey,
    "Ed": ed25519.Ed25519PublicKey,
}
_ALGORITHMS = ("EdDSA", *(f"{kind}{bits}" for kind in ("HS", "RS", "PS", "ES") for bits in (256, 384, 512)))
_READERS = {"RSA": "RS256", "EC": "ES256", "OKP": "EdDSA", "oct": "HS256"}
_PUBLIC_PARTS = ("kty", "n", "e", "crv", "x", "y", "k")
_KEY_COST = 5000


class _TokenKey(NamedTuple):
    key: object
    algorithm: str = ""
    id: str = ""


class _TokenHeader(Struct, frozen=True):
    alg: str = ""
    kid: str = ""
    typ: str = ""
    cty: str = ""
    crit: Annotated[list[str], msgspec.Meta(min_length=1)] = []


class _TokenDemands(Struct, frozen=True, forbid_unknown_fields=True):
    cert: str | None = None
    secret: str = ""
    alg: str = ""
    iss: str = ""
    aud: str = ""
    time: Annotated[float, msgspec.Meta(ge=0)] | None = None


def _bytes(part: str) -> bytes:
    if not re.fullmatch(r"[\w-]*={0,2}", part, re.ASCII) or (part.endswith("=") and len(part) % 4):
        raise ValueError
    return base64.urlsafe_b64decode(part if part.endswith("=") else part + "=" * (-len(part) % 4))


def _object(part: str) -> JsonObject:
    value = from_json(_bytes(part).decode(errors="replace"))
    if not isinstance(value, dict):
        raise ValueError
    return value


def _header(part: str) -> JsonObject:
    header = _object(part)
    if "enc" in header:  # It is encrypted.
        raise ValueError
    return header


def _decode(context: Context, token: str) -> Json:
    while True:
        context.charge(len(token) // 16)
        header, payload, signature = token.split(".")
        fields = _header(header)
        if fields.get("cty") != "JWT":
            return [fields, _object(payload), _bytes(signature).hex()]
        token = _bytes(payload).decode().strip("\"'")


def _keys(context: Context, text: str) -> list[_TokenKey]:
    """From a certificate or a public key in PEM, a JWK, or a set of those."""
    context.charge(_KEY_COST)
    if blocks := pem.pem_blocks(text):
        ((kind, content),) = blocks
        if kind not in ("CERTIFICATE", "PUBLIC KEY") or not pem.ends_with_a_block(text):
            raise ValueError
        with pem.malformed_is_undefined():
            is_bare = kind == "PUBLIC KEY"
            key = (
                load_der_public_key(content)
                if is_bare
                else x509.load_der_x509_certificate(content).public_key()
            )
        pem.public_key_fields(key)  # It refuses a curve that Go lacks.
        return [_TokenKey(key)]
    parsed = msgspec.convert(from_json(text), dict[str, Json])
    listed = msgspec.convert(parsed.get("keys", [parsed]), list[dict[str, Json]])
    context.charge(_KEY_COST * len(listed))
    return [key for key in map(_web_key, listed) if key.algorithm in ("", *_ALGORITHMS)]


def _web_key(fields: JsonObject) -> _TokenKey:
    public = {key: fields[key] for key in _PUBLIC_PARTS if key in fields}
    try:
        key = _LIBRARY[_READERS[public["kty"]]].from_jwk(public)
    except (PyJWTError, KeyError):
        raise ValueError from None
    pem.public_key_fields(key)
    return _TokenKey(key, fields.get("alg", ""), fields.get("kid", ""))


def _is_signed_by(key: object, algorithm: str, token: str) -> bool:
    signed, _, signature = token.rpartition(".")
    if algorithm not in _ALGORITHMS or not isinstance(key, _KEY_TYPES[algorithm[:2]]):
        return False
    if isinstance(key, rsa.RSAPublicKey) and key.key_size < pem.MIN_RSA_BITS:
        return False
    if isinstance(key, bytes):
        return hmac.compare_digest(
            hmac.digest(key, signed.encode(), f"sha{algorithm[2:]}"), _bytes(signature)
        )
    return bool(_LIBRARY[algorithm].verify(signed.encode(), key, _bytes(signature)))


def _is_signed(keys: list[_TokenKey], algorithm: str, header: _TokenHeader, token: str) -> bool:
    """The key that the token names is the only one tried."""
    _bytes(token.rpartition(".")[2])
    named = [each for each in keys if header.kid and each.id == header.kid][:1]
    tried = named or [each for each in keys if each.algorithm in ("", header.alg)]
    return any(_is_signed_by(each.key, algorithm, token) for each in tried)


def _verifier(algorithm: str) -> Callable[[Context, str, str], bool]:
    def verify(context: Context, token: str, key: str) -> bool:
        header, _, _ = token.split(".")
        if algorithm.startswith("HS"):
            return _is_signed_by(key.encode(), algorithm, token)
        keys = _keys(context, key)
        context.charge(len(keys) * len(token) // 64)
        return _is_signed(keys, algorithm, msgspec.convert(_header(header), _TokenHeader), token)

    return verify


def _decode_verify(context: Context, token: str, given: dict[Hashable, Json]) -> Json:
    demands = msgspec.convert(to_json(given), _TokenDemands)
    if (demands.cert is None) == (not demands.secret):
        raise ValueError
    keys = [_TokenKey(demands.secret.encode())] if demands.cert is None else _keys(context, demands.cert)
    while True:
        context.charge(len(keys) * (len(token) // 16 + _KEY_COST // 10))
        first, payload, _ = token.split(".")
        fields = _header(first)
        header = msgspec.convert(fields, _TokenHeader)
        unknown = fields.keys() - set(_TokenHeader.__struct_fields__)
        if unknown.intersection(header.crit) or demands.alg not in ("", header.alg):
            return [False, {}, {}]
        if not _is_signed(keys, header.alg, header, token):
            return [False, {}, {}]
        if header.cty.upper() != "JWT":
            claims = _object(payload)
            now = context.now if demands.time is None else demands.time / SECOND
            return [True, fields, claims] if _meets(claims, demands, now) else [False, {}, {}]
        token = _bytes(payload).decode()


def _meets(claims: JsonObject, demands: _TokenDemands, now: float) -> bool:
    audience = claims.get("aud", "")
    return (
        (not demands.iss or claims.get("iss") == demands.iss)
        and demands.aud in (audience if isinstance(audience, list) else [audience])
        and ("exp" not in claims or now < msgspec.convert(claims["exp"], float))
        and ("nbf" not in claims or now >= msgspec.convert(claims["nbf"], float))
    )


FUNCTIONS: Table = {
    "io.jwt.decode": _decode,
    "io.jwt.decode_verify": _decode_verify,
    **{f"io.jwt.verify_{name.lower()}": _verifier(name) for name in _ALGORITHMS},
}
