"""Parses the API server's URL paths, and the selectors in their queries."""

import re
from urllib.parse import parse_qsl, unquote

from msgspec import Struct

from ostiary.model.lookups import LookupFailed
from ostiary.model.selectors import Requirement, Selector
from ostiary.model.values import Json, dig

# After /namespaces/NAME these belong to the Namespace; anything else is a resource inside it.
_NAMESPACE_SUBRESOURCES = ("status", "finalize")
_LABEL = r"[\w./-]"
_REQUIREMENT = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_LABEL}+)|(?P<key>{_LABEL}+)"
    rf"(?:\s*(?P<sign>==|!=|=)\s*(?P<value>{_LABEL}*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)"
    r"\s*(?:,|\Z)"
)


class ApiPath(Struct, frozen=True):
    """With no resource, the path is for discovery or is not about objects, as `/version` is."""

    api_version: str = ""
    namespace: str = ""
    resource: str = ""
    name: str = ""
    subresource: str = ""
    query: dict[str, str] = {}


def parse_api_path(text: str) -> ApiPath:
    """Split a path. One that a server or a proxy might read in another way is refused."""
    path, _, query_text = text.partition("?")
    segments = [unquote(segment) for segment in path.removeprefix("/").removesuffix("/").split("/")]
    if "#" in text or not all(map(is_path_segment, segments)):
        raise LookupFailed(f'"{text}" is not a plain API path: it has an empty, relative or escaped segment')
    query = dict(parse_qsl(query_text))
    prefix = {"api": 2, "apis": 3}.get(segments[0])
    if prefix is None or len(segments) < prefix:
        return ApiPath(query=query)
    api_version, rest, namespace = "/".join(segments[1:prefix]), segments[prefix:], ""
    if len(rest) > 2 and rest[0] == "namespaces" and rest[2] not in _NAMESPACE_SUBRESOURCES:
        namespace, rest = rest[1], rest[2:]
    resource, name = [*rest, "", ""][:2]
    return ApiPath(api_version, namespace, resource, name, "/".join(rest[2:]), query)


def is_path_segment(text: str) -> bool:
    """Tell whether a name stays one segment when it is put in a path."""
    return text not in ("", ".", "..") and text.isprintable() and not any(mark in text for mark in "/\\%")


def parse_label_selector(text: str) -> Selector:
    """Read the syntax of `labelSelector`: `a=b,c!=d,e in (f,g),!h`."""
    requirements = []
    position = 0
    while text[position:].strip():
        found = _REQUIREMENT.match(text, position)
        if found is None:
            raise LookupFailed(f'unable to parse the label selector "{text}"')
        position = found.end()
        if found["sign"]:
            operator = "NotIn" if found["sign"] == "!=" else "In"
            requirements.append(Requirement(found["key"], operator, (found["value"],)))
        elif found["word"]:
            values = tuple(value.strip() for value in found["values"].split(","))
            requirements.append(Requirement(found["key"], "In" if found["word"] == "in" else "NotIn", values))
        else:
            operator = "DoesNotExist" if found["absent"] else "Exists"
            requirements.append(Requirement(found["absent"] or found["key"], operator))
    return Selector(tuple(requirements))


def fields_select(selector: str, subject: Json) -> bool:
    """Test an object against the syntax of `fieldSelector`: `status.phase=Running,metadata.name!=a`."""
    for term in filter(None, selector.split(",")):
        path, sign, wanted = term.replace("==", "=", 1).partition("=")
        if not sign:
            raise LookupFailed(f'unable to parse the field selector "{selector}"')
        value = dig(subject, *path.removesuffix("!").strip().split("."))
        text = str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
        if (text == wanted.strip()) == path.endswith("!"):
            return False
    return True
