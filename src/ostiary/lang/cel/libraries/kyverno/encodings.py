"""Hashes, JSON, YAML, gzip and X.509."""

import zlib

import msgspec

from ostiary.lang.cel.declarations import Budget, Library
from ostiary.lang.cel.libraries.strings import pay_for
from ostiary.lang.cel.values import to_json
from ostiary.model.errors import EvalError, InputError
from ostiary.model.values import Json, JsonObject

LIBRARY = Library()

_GZIP = 31  # zlib's window size, plus 16 for a gzip header
_MAX_INFLATED = 16 << 20
_CERTIFICATE_COST = 1000
_YAML_CHARACTERS_PER_UNIT = 4
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def _declare_hash(name: str) -> None:
    @LIBRARY.function(name, f"hash.{name}")
    def digest(budget: Budget, text: str) -> str:
        import hashlib

        return hashlib.new(
            name, pay_for(budget, text).encode(errors="replace"), usedforsecurity=False
        ).hexdigest()


for _name in ("md5", "sha1", "sha256"):
    _declare_hash(_name)


@LIBRARY.function("json.marshal")
def json_text(budget: Budget, value: Json) -> str:
    """Write as Go does, so that hashes of the text agree: keys sorted, HTML escaped."""
    return pay_for(
        budget, msgspec.json.encode(to_json(value), order="sorted").decode().translate(_GO_ESCAPES)
    )


@LIBRARY.function("json.unmarshal")
def from_json(budget: Budget, text: str) -> Json:
    try:
        return with_doubles(budget, msgspec.json.decode(pay_for(budget, text)))
    except (msgspec.DecodeError, RecursionError, OverflowError) as error:
        raise EvalError(f"failed to unmarshal JSON: {error}") from None


def with_doubles(budget: Budget, value: Json) -> Json:
    """Go decodes every number of untyped JSON as a double, and policies are written for that."""
    kind = type(value)
    if kind is not list and kind is not dict:
        return float(value) if kind is int else value
    budget.charge(len(value))
    if kind is list:
        return [with_doubles(budget, item) for item in value]
    return {key: with_doubles(budget, item) for key, item in value.items()}


@LIBRARY.function("yaml.parse")
def from_yaml(budget: Budget, text: str) -> Json:
    from ostiary.documents.yaml_reader import parse_value

    budget.charge(len(text) // _YAML_CHARACTERS_PER_UNIT)
    try:
        return parse_value(text)
    except InputError as error:
        raise EvalError(f"failed to parse YAML: {error}") from None


@LIBRARY.function("gzip.compress")
def compress(budget: Budget, text: str) -> bytes:
    return zlib.compress(pay_for(budget, text).encode(errors="replace"), wbits=_GZIP)


@LIBRARY.function("gzip.decompress")
def decompress(budget: Budget, data: bytes) -> str:
    inflater = zlib.decompressobj(_GZIP)
    try:
        inflated = inflater.decompress(data, _MAX_INFLATED)
    except zlib.error as error:
        raise EvalError(f"failed to decompress: {error}") from None
    if not inflater.eof:
        raise EvalError(
            f"failed to decompress: the data is cut short, or holds over {_MAX_INFLATED >> 20} MiB"
        )
    return pay_for(budget, inflated.decode(errors="replace"))


@LIBRARY.function("x509.decode")
def decode_certificate(budget: Budget, pem: str) -> JsonObject:
    from ostiary.lang.certificates import decode_pem

    budget.charge(_CERTIFICATE_COST)
    return decode_pem(pay_for(budget, pem))
