"""Kyverno's functions that decode, encode, hash and reshape data."""

import base64
import hashlib
from functools import partial
from itertools import zip_longest

import orjson

from ostiary.lang.jmespath.functions.signature import ARRAY, NUMBER, OBJECT, STRING, Function, misuse
from ostiary.lang.jmespath.values import CHARACTERS_PER_UNIT, scalar_text
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError, InputError
from ostiary.model.values import Json, JsonObject, equal


def _base64_encode(context: Context, text: str) -> str:
    context.charge(len(text) // CHARACTERS_PER_UNIT)
    return base64.b64encode(text.encode(errors="replace")).decode()


def _base64_decode(text: str) -> str:
    try:
        return base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True).decode(
            errors="replace"
        )
    except ValueError:
        raise misuse("base64_decode", "illegal base64 data") from None


def _digest(algorithm: str, text: str) -> str:
    return hashlib.new(algorithm, text.encode(errors="replace"), usedforsecurity=False).hexdigest()


def parse_json(text: str) -> Json:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise misuse("parse_json", error) from None


def _parse_yaml(context: Context, text: str) -> Json:
    from ostiary.documents.yaml_reader import parse_value

    context.charge(len(text) // 4)
    try:
        return parse_value(text)
    except InputError as error:
        raise misuse("parse_yaml", error) from None


def _x509_decode(context: Context, text: str) -> Json:
    from ostiary.lang.certificates import decode_pem

    context.charge(1000)
    try:
        return decode_pem(text)
    except EvalError as error:
        raise misuse("x509_decode", error) from None


def _lookup(subject: Json, key: Json) -> Json:
    if isinstance(subject, dict):
        if not isinstance(key, str):
            raise misuse("lookup", "an object's key must be a string")
        return subject.get(key)
    if isinstance(key, str) or key != int(key):
        raise misuse("lookup", "a list's index must be a whole number")
    return subject[int(key)] if 0 <= key < len(subject) else None


def _items(subject: Json, key_name: str, value_name: str) -> list[JsonObject]:
    keys = sorted(subject) if isinstance(subject, dict) else range(len(subject))
    return [{key_name: key, value_name: subject[key]} for key in keys]


def _object_from_lists(keys: list[Json], values: list[Json]) -> JsonObject:
    if not all(isinstance(key, str | int | float) for key in keys):
        raise misuse("object_from_lists", "the keys must be strings")
    return dict(zip_longest(map(scalar_text, keys), values[: len(keys)]))


def _label_match(wanted: JsonObject, labels: JsonObject) -> bool:
    return all(key in labels and equal(labels[key], value) for key, value in wanted.items())


FUNCTIONS = (
    Function("base64_encode", _base64_encode, (STRING,), contextual=True),
    Function("base64_decode", _base64_decode, (STRING,)),
    *(Function(name, partial(_digest, name), (STRING,)) for name in ("md5", "sha1", "sha256")),
    Function("parse_json", parse_json, (STRING,)),
    Function("parse_yaml", _parse_yaml, (STRING,), contextual=True),
    Function("x509_decode", _x509_decode, (STRING,), contextual=True),
    Function("lookup", _lookup, (OBJECT | ARRAY, STRING | NUMBER)),
    Function("items", _items, (OBJECT | ARRAY, STRING, STRING)),
    Function("object_from_lists", _object_from_lists, (ARRAY, ARRAY)),
    Function("label_match", _label_match, (OBJECT, OBJECT)),
)
