"""Takes Secrets' data, tokens and environment values out of what is recorded."""

import base64
import binascii
import re
from contextlib import suppress
from hashlib import blake2b
from itertools import pairwise
from os.path import commonprefix
from urllib.parse import quote_plus

import orjson
from msgspec.structs import replace

from ostiary.model.lookups import ApiCall, HttpCall, Question
from ostiary.model.secret_fields import COMMANDS, CREDENTIAL, SECRET_WORD, holds_named_values
from ostiary.model.secret_values import SecretValues, values_of
from ostiary.model.url_credentials import MARK, shown_url
from ostiary.model.values import Json

_SECRET_KEY = re.compile(rf"(?i)(?:{SECRET_WORD}|authorization)$").search
_SECRET_FLAG = re.compile(rf"(?i)--?[\w.-]{{0,100}}(?:{SECRET_WORD})").fullmatch
_ASSIGNED = re.compile(r"""((?<![^\s;&("'])[A-Z][A-Z0-9_]*+=)("[^"]*+"|'[^']*+'|[^\s;&"']++)""")
_LABELLED = re.compile(
    rf"""((?i:(?:{SECRET_WORD})=|--[\w-]{{0,40}}(?:{SECRET_WORD}) +(?!-)|authorization: *(?:\w+ +)?)|Bearer )"""
    r"""("[^"]*+"|'[^']*+'|[^\s&"']++)"""
)
_SEALED = re.compile(r"\[redacted:[0-9a-f]{16}\]$").search
_SHORTEST_QUOTED = 4
_SHORTEST_START = 16  # of a secret that a message has cut short


class Redactor:
    """Remembers what it removed from one review, so that the texts which quote it can be cleaned too."""

    def __init__(self) -> None:
        self._removed: set[str] = set()
        self._secret_values: list[str] = []

    def document(self, value: Json, *, of_secret: bool = False) -> Json:
        """Redact by structure. `of_secret` says that the value is a Secret, or a list of them."""
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, list):
            return [self.document(item, of_secret=of_secret) for item in value]
        if not isinstance(value, dict):
            return value
        of_secret = of_secret or value.get("kind") in ("Secret", "SecretList")
        if of_secret:
            self._secret_values += values_of(value)
        return {key: self._field(key, item, of_secret) for key, item in value.items()}

    def question(self, question: Question) -> Question:
        """A question is compared at replay, so this depends on nothing but the question."""
        query = question.query
        if isinstance(query, HttpCall):
            headers = tuple((name, self._hide(value)) for name, value in query.headers)
            self._removed.update(value.rpartition(" ")[2] for _, value in query.headers)
            query = replace(
                query, url=self._string(query.url), body=self._string(query.body), headers=headers
            )
        elif isinstance(query, ApiCall):
            query = replace(query, path=self._string(query.path), body=self._string(query.body))
        return replace(question, query=query)

    def pieces(self, kept: Json) -> SecretValues:
        """Finds parts of the Secrets seen so far, other than those in what is recorded anyway."""
        return SecretValues(self._secret_values, sent=kept)

    def unquoted(self, value: Json) -> Json:
        """Replace, in every string, the values that were removed elsewhere."""
        if isinstance(value, str):
            for secret in sorted(self._removed, key=len, reverse=True):
                if len(secret) >= _SHORTEST_QUOTED and secret not in MARK:
                    value = _without(secret, value)
            return value
        if isinstance(value, list | tuple):
            return [self.unquoted(item) for item in value]
        return {key: self.unquoted(item) for key, item in value.items()} if isinstance(value, dict) else value

    def _field(self, key: str, value: Json, of_secret: bool) -> Json:
        if of_secret and key in ("data", "stringData") and isinstance(value, dict):
            return {name: self._hide(item, encoded=key == "data") for name, item in value.items()}
        if isinstance(value, str) and _holds_signed_manifests(key, value):
            return self._hide(value)
        if isinstance(value, dict) and holds_named_values(key):
            return {
                name: self._named_value(item) if isinstance(item, dict) else self._hide(item)
                for name, item in value.items()
            }
        if isinstance(value, list) and holds_named_values(key):
            return [self._named_value(item) for item in value]
        if isinstance(value, list) and key in COMMANDS:
            return [self._word(word, before) for before, word in pairwise(["", *value])]
        if not isinstance(value, dict) and _SECRET_KEY(key):
            return [*map(self._hide, value)] if isinstance(value, list) else self._hide(value)
        return self.document(value, of_secret=of_secret)

    def _named_value(self, item: Json) -> Json:
        if isinstance(item, dict) and "value" in item:
            return {
                key: self._hide(each) if key == "value" else self.document(each) for key, each in item.items()
            }
        return self._assignment(item) if isinstance(item, str) else self.document(item)

    def _word(self, word: Json, before: Json) -> Json:
        """A command line sets variables too, as in `kubectl exec -- env KEY=value`."""
        if not isinstance(word, str):
            return self.document(word)
        if isinstance(before, str) and _SECRET_FLAG(before) and not word.startswith("-"):
            return self._hide(word)
        return self._string(_ASSIGNED.sub(self._after_label, word))

    def _after_label(self, found: re.Match[str]) -> str:
        return found[1] + str(self._hide(found[2].strip("\"'")))

    def _assignment(self, text: str) -> str:
        name, equals, value = text.partition("=")
        return name + equals + str(self._hide(value))

    def _string(self, text: str) -> str:
        if text.lstrip().startswith(("{", "[")):  # such as kubectl's last-applied-configuration
            with suppress(orjson.JSONDecodeError):
                inner = orjson.loads(text)
                redacted = self.document(inner)
                return text if redacted == inner else orjson.dumps(redacted).decode()
        return _LABELLED.sub(self._after_label, CREDENTIAL.sub(lambda found: str(self._hide(found[0])), text))

    def _hide(self, value: Json, *, encoded: bool = False) -> Json:
        if type(value) is int:
            value = str(value)
        if not isinstance(value, str):
            return self.document(value)
        if not value:
            return value
        texts = [value]
        if encoded:
            with suppress(binascii.Error, ValueError):
                texts.append(base64.b64decode(value).decode())
        for text in texts:
            plain = text.strip()
            self._removed |= {
                plain,
                orjson.dumps(plain).decode()[1:-1],
                quote_plus(plain),
                base64.b64encode(text.encode()).decode(),
            }
        return MARK


def with_url_sealed(question: Question) -> Question:
    """Any query may hold a credential. Its digest still tells one call from another at replay."""
    call = question.query
    if not isinstance(call, HttpCall) or _SEALED(call.url):
        return question
    url, query = shown_url(call.url), call.url.partition("?")[2]
    if query:
        url = f"{url.removesuffix(MARK)}[redacted:{blake2b(query.encode(), digest_size=8).hexdigest()}]"
    return replace(question, query=replace(call, url=url))


def _without(secret: str, text: str) -> str:
    """Take out a secret, and any long start of it."""
    pieces, position = [], 0
    while (at := text.find(secret[:_SHORTEST_START], position)) >= 0:
        pieces += [text[position:at], MARK]
        position = at + len(commonprefix([secret, text[at : at + len(secret)]]))  # noqa: RUF071 - text, not paths
    return "".join(pieces) + text[position:]


def _holds_signed_manifests(key: str, text: str) -> bool:
    """They are a compressed copy of the object, and maybe of the Secrets beside it."""
    return key == "signedLayer" or (key.endswith("/message") and text.startswith("H4sI"))
