"""The values that a policy in CEL or Rego is given, beyond the request as it came."""

from typing import Literal, TypeAlias

from ostiary.ir.expressions import Cel
from ostiary.ir.node import Node
from ostiary.model.errors import Origin
from ostiary.model.selectors import Selector
from ostiary.model.values import Json

RequestPart: TypeAlias = Literal["object", "oldObject", "request"]


class RequestSubject(Node, frozen=True):
    """The request's object or, in a deletion, the old one."""


class NamespaceOrName(Node, frozen=True):
    """`namespaceObject`, or an object with only its name where the Namespace cannot be had."""


class Grants(Node, frozen=True):
    """What the matching exceptions grant, with an empty list for each of these keys that none has."""

    keys: tuple[str, ...]


class WithTemplateMetadata(Node, frozen=True):
    """A part of the request, with empty metadata in a Pod template that has none."""

    part: RequestPart
    template: tuple[str, ...]


class RegoInput(Node, frozen=True):
    """The request as `review`, beside `parameters`. The Namespace costs a lookup, so it is optional."""

    parameters: Json
    with_namespace: bool


class Params(Node, frozen=True):
    """The list of stored objects that a name or a selector finds, by default in the request's namespace."""

    api_version: str
    kind: str
    namespace: str
    name: str
    selector: Selector
    required: bool  # finding none is an error
    origin: Origin = Origin()


class AnnotationText(Node, frozen=True):
    """The trimmed string that an expression gives for an audit annotation, or None for a blank one."""

    key: str
    value: Cel


Input: TypeAlias = (
    RequestSubject | NamespaceOrName | Grants | WithTemplateMetadata | RegoInput | Params | AnnotationText
)
