"""What a namespaced policy has Ostiary do, and so what its author must be allowed to do."""

from collections.abc import Iterator

from msgspec import Struct

from ostiary.ir.match import AllOf, AnyOf, Kind, Match, NewOrOld, Resources
from ostiary.ir.routing import may_match
from ostiary.model.request import OPERATIONS, Route
from ostiary.model.wildcard import has_wildcard

ANY = "*"
_SECRET_ROUTES = [Route("", "v1", "secrets", "", "Secret", operation, True) for operation in OPERATIONS]


class Right(Struct, frozen=True):
    """Verbs on a resource, which is a plural or a kind. What only a run can tell is ANY, or no name."""

    verbs: tuple[str, ...]
    group: str
    resource: str
    name: str = ""
    cause: str = ""  # the field that needs it


def right(verbs: tuple[str, ...], api_version: str, resource: str, name: str, cause: str) -> Right:
    """Make one from the texts of a policy, in which what is computed is empty."""
    group = api_version.rpartition("/")[0] if api_version else ANY
    group, resource = (ANY if has_wildcard(text) else text for text in (group, resource or ANY))
    return Right(verbs, group, resource, "" if has_wildcard(name) else name, cause)


def to_read_secret(reference: str, cause: str) -> Right:
    return Right(("get",), "", "secrets", reference.rpartition("/")[2], cause)


def to_review_access(cause: str) -> Right:
    return Right(("create",), "authorization.k8s.io", "localsubjectaccessreviews", cause=cause)


def to_generate(synchronizes: bool, applies: bool) -> tuple[str, ...]:
    return ("create", *(("update", "delete") if synchronizes else ()), *(("patch",) if applies else ()))


def over_matched(match: Match, verbs: tuple[str, ...], cause: str) -> Iterator[Right]:
    """The verbs on whatever a rule matches. Even a pass or a fail tells too much about a Secret."""
    if any(may_match(match, route) for route in _SECRET_ROUTES):
        yield to_read_secret("", cause)
    if verbs:
        found = _resources(match)
        for group, resource in sorted({(ANY, ANY)} if found is None else found):
            yield right(verbs, f"{group}/", resource, "", cause)


def _resources(match: Match) -> set[tuple[str, str]] | None:
    """Groups and resources that cover a match, or None if it names none. A subresource counts as its object."""
    match match:
        case Kind(group, _, kind):
            return {(group, kind)}
        case Resources(groups, _, resources):
            return {(group, resource.partition("/")[0]) for group in groups for resource in resources}
        case NewOrOld(part):
            return _resources(part)
        case AllOf(parts):
            return next((found for part in parts if (found := _resources(part)) is not None), None)
        case AnyOf(parts):
            every = [_resources(part) for part in parts]
            return None if None in every else {each for found in every for each in found or ()}
    return None
