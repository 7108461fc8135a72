"""Base64, hex, URL queries, JSON, YAML and hashes."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Hashable
from decimal import Decimal
from urllib.parse import parse_qs, quote_plus, unquote_plus, urlencode

from ostiary.lang.rego.builtins.collections import members_of_type
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.values import from_decimal, to_json
from ostiary.model.errors import InputError
from ostiary.model.values import Json

_HTML_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F][0-9a-fA-F]{2})|.)")


def _encoder(encode: Callable[[bytes], bytes | str]) -> Callable[[str], str]:
    def apply(text: str) -> str:
        encoded = encode(text.encode())
        return encoded if isinstance(encoded, str) else encoded.decode()

    return apply


def _validator(decode: Callable[[str], Json]) -> Callable[[Json], bool]:
    def is_valid(text: Json) -> bool:
        if not isinstance(text, str):
            return False
        try:
            decode(text)
        except ValueError:
            return False
        return True

    return is_valid


def _from_base64(text: str) -> str:
    return base64.b64decode(re.sub("[\r\n]", "", text), validate=True).decode(errors="replace")


def _from_base64_url(text: str) -> str:
    if "+" in text or "/" in text:
        raise ValueError
    return _from_base64(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4))


def _from_hex(text: str) -> str:
    return base64.b16decode(text, casefold=True).decode(errors="replace")


def _from_query(text: str) -> str:
    if re.search("%(?![0-9a-fA-F]{2})", text):
        raise ValueError
    return unquote_plus(text)


def _to_query_object(fields: dict[Hashable, Json]) -> str:
    pairs = [
        (key, members_of_type(value if isinstance(value, list) else [value], str))
        for key, value in to_json(fields).items()
    ]
    return urlencode(pairs, doseq=True)


def _from_query_object(text: str) -> Json:
    _from_query(text)
    if ";" in text:
        raise ValueError
    return parse_qs(text, keep_blank_values=True)


def to_json_text(value: Json) -> str:
    return json.dumps(to_json(value), ensure_ascii=False, separators=(",", ":")).translate(_HTML_ESCAPES)


def _to_json_with(value: Json, options: dict[Hashable, Json]) -> str:
    prefix, indent = options.get("prefix", ""), options.get("indent", "\t")
    if options.keys() - {"pretty", "prefix", "indent"} or not all(
        isinstance(each, str) for each in (prefix, indent)
    ):
        raise ValueError
    if not options.get("pretty", bool(options)):
        return to_json_text(value)
    text = json.dumps(to_json(value), ensure_ascii=False, indent=indent).translate(_HTML_ESCAPES)
    return "\n".join(prefix + line for line in text.split("\n"))


def from_json(text: str) -> Json:
    def number(written: str) -> Json:
        exact = Decimal(written)
        if not exact.is_finite() or abs(exact.adjusted()) > 308:
            raise ValueError
        return from_decimal(exact)

    if "\\u" in text:  # As in Go, half of a surrogate pair becomes U+FFFD; no message could hold it.
        text = _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)
    try:
        return json.loads(text, parse_float=number, parse_constant=number)
    except RecursionError:
        raise ValueError from None


def _to_yaml(value: Json) -> str:
    from ostiary.documents.yaml_writer import dump_yaml

    return dump_yaml(to_json(value)).removesuffix("...\n")


def from_yaml(text: str) -> Json:
    from ostiary.documents.yaml_reader import parse_value

    try:
        return parse_value(text)
    except InputError:
        raise ValueError from None


def _hash(name: str) -> Callable[[str], str]:
    return _encoder(lambda data: hashlib.new(name, data, usedforsecurity=False).hexdigest())


FUNCTIONS: Table = {
    "base64.encode": _encoder(base64.b64encode),
    "base64.decode": _from_base64,
    "base64.is_valid": _validator(_from_base64),
    "base64url.encode": _encoder(base64.urlsafe_b64encode),
    "base64url.encode_no_pad": _encoder(lambda data: base64.urlsafe_b64encode(data).rstrip(b"=")),
    "base64url.decode": _from_base64_url,
    "hex.encode": _encoder(bytes.hex),
    "hex.decode": _from_hex,
    "urlquery.encode": _encoder(quote_plus),
    "urlquery.decode": _from_query,
    "urlquery.encode_object": _to_query_object,
    "urlquery.decode_object": _from_query_object,
    "json.marshal": to_json_text,
    "json.marshal_with_options": _to_json_with,
    "json.unmarshal": from_json,
    "json.is_valid": _validator(from_json),
    "yaml.marshal": _to_yaml,
    "yaml.unmarshal": from_yaml,
    "yaml.is_valid": _validator(from_yaml),
    **{f"crypto.{name}": _hash(name) for name in ("md5", "sha1", "sha256")},
}
