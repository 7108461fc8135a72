"""Takes Secrets' data, tokens and environment values out of what is recorded."""

import base64
import binascii
import re
from contextlib import suppress

import orjson
from msgspec.structs import replace

from ostiary.model.lookups import ApiCall, HttpCall, Question
from ostiary.model.values import Json

MARK = "[redacted]"

_SECRET_KEY = re.compile(
    r"(?i)(?:token|passw(?:or)?d|secret|(?:api|access|private)[-_]?key|authorization)$"
).search
_NAMED_VALUES = ("env", "httpHeaders")
_IN_TEXT = re.compile(
    r"(?<![\w-])eyJ[\w-]++\.[\w-]++\.[\w-]*+"  # a JSON Web Token
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]*+"
    r"|(?<=Bearer )[^\s\"']++"
    r"|(?i:(?<=token=)|(?<=password=)|(?<=secret=))[^\s&\"']++"
    r"|(?<=://)[^/\s:@]++:[^/\s@]++(?=@)"
)
_SHORTEST_QUOTED = 4


class Redactor:
    """Remembers what it removed from one review, so that the texts which quote it can be cleaned too."""

    def __init__(self) -> None:
        self._removed: set[str] = set()

    def document(self, value: Json, *, of_secret: bool = False) -> Json:
        """Redact by structure. `of_secret` says that the value is a Secret, or a list of them."""
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, list):
            return [self.document(item, of_secret=of_secret) for item in value]
        if not isinstance(value, dict):
            return value
        of_secret = of_secret or value.get("kind") in ("Secret", "SecretList")
        return {key: self._field(key, item, of_secret) for key, item in value.items()}

    def question(self, question: Question) -> Question:
        """A question is compared at replay, so this depends on nothing but the question."""
        query = question.query
        if isinstance(query, HttpCall):
            headers = tuple((name, self._hide(value)) for name, value in query.headers)
            query = replace(
                query, url=self._string(query.url), body=self._string(query.body), headers=headers
            )
        elif isinstance(query, ApiCall):
            query = replace(query, body=self._string(query.body))
        return replace(question, query=query)

    def unquoted(self, value: Json) -> Json:
        """Replace, in every string, the values that were removed elsewhere."""
        if isinstance(value, str):
            for secret in sorted(self._removed, key=len, reverse=True):
                if len(secret) >= _SHORTEST_QUOTED and secret not in MARK:
                    value = value.replace(secret, MARK)
            return value
        if isinstance(value, list | tuple):
            return [self.unquoted(item) for item in value]
        return {key: self.unquoted(item) for key, item in value.items()} if isinstance(value, dict) else value

    def _field(self, key: str, value: Json, of_secret: bool) -> Json:
        if of_secret and key in ("data", "stringData") and isinstance(value, dict):
            return {name: self._hide(item, encoded=key == "data") for name, item in value.items()}
        if key in _NAMED_VALUES and isinstance(value, dict):
            return {name: self._hide(item) for name, item in value.items()}
        if key in _NAMED_VALUES and isinstance(value, list):
            return [self._named_value(item) for item in value]
        if key == "Env" and isinstance(value, list):  # of an image's configuration
            return [self._assignment(str(item)) for item in value]
        if isinstance(value, str) and _SECRET_KEY(key):
            return self._hide(value)
        return self.document(value, of_secret=of_secret)

    def _named_value(self, item: Json) -> Json:
        if isinstance(item, dict) and "value" in item:
            return item | {"value": self._hide(item["value"])}
        return self._assignment(item) if isinstance(item, str) else item

    def _assignment(self, text: str) -> str:
        name, equals, value = text.partition("=")
        return name + equals + str(self._hide(value))

    def _string(self, text: str) -> str:
        if text.startswith(("{", "[")):  # such as kubectl's last-applied-configuration
            with suppress(orjson.JSONDecodeError):
                inner = orjson.loads(text)
                redacted = self.document(inner)
                return text if redacted == inner else orjson.dumps(redacted).decode()
        return _IN_TEXT.sub(lambda found: str(self._hide(found[0])), text)

    def _hide(self, value: Json, *, encoded: bool = False) -> Json:
        if not isinstance(value, str):
            return self.document(value)
        if not value:
            return value
        self._removed |= {value, base64.b64encode(value.encode()).decode()}
        if encoded:
            with suppress(binascii.Error, ValueError):
                self._removed.add(base64.b64decode(value).decode().strip())
        return MARK
