"""X.509 certificates, signing requests and private keys."""

import base64
from collections.abc import Hashable
from contextlib import suppress

import msgspec
from cryptography import x509

from ostiary.lang.rego.builtins import pem
from ostiary.lang.rego.builtins.certificate_chains import (
    USAGE_NAMES,
    ParsedCertificate,
    VerifyOptions,
    parse_certificate,
    verified_chain,
)
from ostiary.lang.rego.builtins.certificate_fields import der_items, request_fields, uri_texts
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.values import to_json
from ostiary.lang.scope import Context
from ostiary.model.values import Json, JsonObject

_CERTIFICATE_COST = 2000


def _load(context: Context, text: str) -> list[ParsedCertificate]:
    """From PEM, or from PEM or DER in base64."""
    context.charge(len(text) // 2)
    content = text.encode() if text.startswith("-----BEGIN") else pem.from_base64(text)
    if content.startswith(b"-----BEGIN"):
        decoded = content.decode("latin-1")
        blocks = pem.pem_blocks(decoded)
        if any(kind != "CERTIFICATE" for kind, _ in blocks):
            raise ValueError
        content = b"".join(block for _, block in blocks)
    certificates = []
    for whole, _ in der_items(content):
        context.charge(_CERTIFICATE_COST)
        certificates.append(parse_certificate(whole))
    return certificates


def _with_uris(parsed: ParsedCertificate) -> JsonObject:
    return parsed.fields | {"URIStrings": uri_texts(parsed.certificate)}


def _parse(context: Context, text: str) -> Json:
    with pem.malformed_is_undefined():
        return list(map(_with_uris, _load(context, text)))


def _parse_and_verify(context: Context, text: str) -> Json:
    with suppress(ValueError), pem.malformed_is_undefined():
        return [True, list(map(_with_uris, verified_chain(context, _load(context, text), VerifyOptions())))]
    return [False, []]


def _parse_and_verify_with(context: Context, text: str, given: dict[Hashable, Json]) -> Json:
    try:
        with pem.malformed_is_undefined():
            certificates = _load(context, text)
    except ValueError:
        return [False, []]
    options = msgspec.convert(to_json({k: v for k, v in given.items() if isinstance(k, str)}), VerifyOptions)
    if not set(options.KeyUsages) <= set(USAGE_NAMES):
        raise ValueError
    with suppress(ValueError), pem.malformed_is_undefined():
        return [True, [each.fields for each in verified_chain(context, certificates, options)]]
    return [False, []]


def _parse_request(context: Context, text: str) -> Json:
    context.charge(_CERTIFICATE_COST + len(text) // 2)
    decoded = pem.as_pem(text)
    kind, content = next(iter(pem.pem_blocks(decoded)), ("CERTIFICATE REQUEST", decoded.encode("latin-1")))
    if kind != "CERTIFICATE REQUEST":
        raise ValueError
    with pem.malformed_is_undefined():
        return request_fields(x509.load_der_x509_csr(content))


def _parse_key_pair(context: Context, certificates: str, key: str) -> Json:
    blocks = [block for kind, block in pem.pem_blocks(pem.as_pem(certificates)) if kind == "CERTIFICATE"]
    with pem.malformed_is_undefined():
        private, *_ = pem.private_keys(context, pem.as_pem(key))
        leaf, *_ = _load(context, pem.to_base64(b"".join(blocks[:1])))
        if private.public_key() != leaf.certificate.public_key():
            raise ValueError
        return dict.fromkeys(
            ("OCSPStaple", "SignedCertificateTimestamps", "SupportedSignatureAlgorithms")
        ) | {
            "Certificate": [leaf.fields["Raw"], *map(pem.to_base64, blocks[1:])],
            "PrivateKey": pem.private_key_fields(private),
            "Leaf": leaf.fields,
        }


def _parse_private_keys(context: Context, text: str) -> Json:
    with suppress(ValueError):
        text = pem.as_pem(text) or text
    with pem.malformed_is_undefined():
        return list(map(pem.private_key_fields, pem.private_keys(context, text))) if text else None


def _as_web_key(context: Context, text: str) -> Json:
    """Despite its name, the built-in takes any kind of key."""
    if not text:
        raise ValueError
    with pem.malformed_is_undefined():
        keys: list[Json] = pem.private_keys(context, pem.as_pem(text))
        if not keys:
            return None
        key, fields = keys[0], pem.private_key_fields(keys[0])
    if "Primes" in fields:
        own = key.private_numbers()
        numbers = (fields["N"], fields["E"], own.d, own.p, own.q, own.dmp1, own.dmq1, own.iqmp)
        names = ("n", "e", "d", "p", "q", "dp", "dq", "qi")
        parts = {
            name: each.to_bytes((each.bit_length() + 7) // 8)
            for name, each in zip(names, numbers, strict=True)
        }
        kind = {"kty": "RSA"}
    elif "Curve" in fields:
        parts = {name.lower(): fields[name].to_bytes((key.curve.key_size + 7) // 8) for name in "XYD"}
        kind = {"kty": "EC", "crv": f"P-{key.curve.key_size}"}
    else:
        parts = {"d": key.private_bytes_raw(), "x": key.public_key().public_bytes_raw()}
        kind = {"kty": "OKP", "crv": "Ed25519" if fields else "X25519"}
    return kind | {name: base64.urlsafe_b64encode(each).decode().rstrip("=") for name, each in parts.items()}


FUNCTIONS: Table = {
    "crypto.x509.parse_certificates": _parse,
    "crypto.x509.parse_and_verify_certificates": _parse_and_verify,
    "crypto.x509.parse_and_verify_certificates_with_options": _parse_and_verify_with,
    "crypto.x509.parse_certificate_request": _parse_request,
    "crypto.x509.parse_keypair": _parse_key_pair,
    "crypto.x509.parse_rsa_private_key": _as_web_key,
    "crypto.parse_private_keys": _parse_private_keys,
}
