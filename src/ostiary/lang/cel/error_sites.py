"""Says where "no such key" or "no such overload" came from. Most errors are absorbed, so it is worded late."""

from itertools import islice

from msgspec import Struct

from ostiary.documents.fields import nearest
from ostiary.lang.cel.tree import Node
from ostiary.lang.cel.values import type_name
from ostiary.model.errors import BEFORE_SITE
from ostiary.model.places import Locator, Place
from ostiary.model.values import Json

_MAX_QUOTED = 120
_MAX_FIELDS = 100  # among which the nearest is sought
_MAX_FIELD_LENGTH = 100


class ErrorSite(Struct, frozen=True):
    """The second part of an EvalError. It quotes the policy's own text, and no value."""

    source: str
    node: Node

    def __str__(self) -> str:
        text = " ".join(self.source[self.node.start : self.node.end].split())
        text = text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "..."
        return f"{BEFORE_SITE}{text}`{self.remark()}"

    def remark(self) -> str:
        raise NotImplementedError


class CallSite(ErrorSite, frozen=True):
    arguments: list[Json]

    def remark(self) -> str:
        return f" with ({', '.join(map(type_name, self.arguments))})"


class TestSite(ErrorSite, frozen=True):
    value: Json

    def remark(self) -> str:
        return f", which gives {type_name(self.value)} and not bool"


class KeySite(ErrorSite, frozen=True):
    container: Json
    written_key: Json  # None if it was computed
    request: Json

    def remark(self) -> str:
        """Only the request's own fields are offered, or a requester could learn what a lookup holds."""
        if type(self.container) is not dict:
            return f", which reads from {type_name(self.container)}"
        if type(self.written_key) is not str or Locator(self.request).find(Place(self.container)) is None:
            return ""
        fields = [key for key in islice(self.container, _MAX_FIELDS) if len(key) <= _MAX_FIELD_LENGTH]
        field = nearest(self.written_key[:_MAX_FIELD_LENGTH], fields)
        return field and f'; the nearest field is "{field}"'
