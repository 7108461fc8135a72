"""A rule's match as resource rules, a namespace selector, and conditions for the rest."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.backends.cel.checks.kinds import known_kind, resources_of, type_of_kinds
from ostiary.backends.cel.checks.matches import NAMESPACE_KIND, MatchPrinter
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.text.code import Code, negate
from ostiary.backends.cel.text.syntax import is_text
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.match import NOTHING, AllOf, AnyOf, Kind, Match, NamespaceLabels, Not, Operations, Resources
from ostiary.lang.cel.tree import Select
from ostiary.model import wildcard
from ostiary.model.selectors import Selector
from ostiary.model.values import Json, JsonObject
from ostiary.tools.migrating.writing.specs import filled, nodes_below


class MatchedResources:
    """What a rule is about. With `stored` there is only an object, and no request."""

    def __init__(self, match: Match, found: Findings, *, stored: bool = False) -> None:
        self._found, self._stored = found, stored
        self.included, self._excluded = _halves(match)
        self.kinds = list(dict.fromkeys(_kinds_in(self.included) or ()))
        if not self.kinds:
            raise Unprintable("match names no kinds")
        self.type_name = type_of_kinds(found.schemas, self.kinds)
        known = (known_kind(found.schemas, kind) for kind in self.kinds)
        self._all_namespaced = all(each and each.resource.namespaced for each in known)
        self._namespaces = next(filter(self._fits_constraints, _shared_selectors(self.included)), None)

    def admits(self, operation: str) -> bool:
        return _admits(self.included, operation)

    def constraints(self, operations: Sequence[str]) -> JsonObject:
        by_api: dict[tuple[str, str], list[str]] = {}
        for kind in self.kinds:
            api = ("", "v1") if kind.kind == "Pod" and kind.group in ("*", "") else (kind.group, kind.version)
            if any(
                wildcard.has_wildcard(part) and part != "*" for part in (*api, kind.kind, kind.subresource)
            ):
                raise Unprintable(f"a resource rule has no form for the wildcard in the kind {kind.kind}")
            by_api.setdefault(api, []).extend(resources_of(self._found, kind))
        rules = [
            {"apiGroups": [group], "apiVersions": [version], "resources": list(dict.fromkeys(resources))}
            | ({} if self._stored else {"operations": list(operations)})
            for (group, version), resources in by_api.items()
        ]
        if self._namespaces is None:
            return {"resourceRules": rules}
        scoped = rules if self._all_namespaced else [rule | {"scope": "Namespaced"} for rule in rules]
        return {"resourceRules": scoped, "namespaceSelector": _label_selector(self._namespaces.selector)}

    def conditions(self, printer: Printer, operations: Sequence[str]) -> dict[str, Code]:
        """What the constraints leave to be tested."""
        matches = self.matches(printer, operations)
        given = (self._namespaces, Not(NAMESPACE_KIND)) if self._namespaces else ()
        return {
            "match": replace(matches, given=given).test(self.included),
            "exclude": negate(matches.test(self._excluded)),
        }

    def matches(self, printer: Printer, operations: Sequence[str]) -> MatchPrinter:
        return MatchPrinter(printer, self.kinds, operations, stored=self._stored)

    def _fits_constraints(self, labels: NamespaceLabels) -> bool:
        """There a selector has no wildcards, and lets every cluster-scoped object by."""
        is_plain = all(each.operator != "Like" for each in labels.selector.requirements)
        return is_plain and (self._all_namespaced or not labels.if_cluster_scoped)


def cover_ephemeral_containers(constraints: JsonObject, expressions: Json) -> None:
    """A classic rule about Pods also sees `kubectl debug`, which matters if it reads what that changes."""
    key, subresource = "ephemeralContainers", "pods/ephemeralcontainers"
    for rule in constraints["resourceRules"]:
        if (
            "pods" in rule["resources"]
            and "UPDATE" in rule["operations"]
            and subresource not in rule["resources"]
        ):
            nodes = nodes_below(expressions)
            if any(is_text(node, key) or (isinstance(node, Select) and node.field == key) for node in nodes):
                rule["resources"].append(subresource)


def _halves(match: Match) -> tuple[Match, Match]:
    match match:
        case AllOf((included, Not(excluded))):
            return included, excluded
    return match, NOTHING


def _kinds_in(match: Match) -> list[Kind] | None:
    """The kinds that a match is confined to, or None if it may hold of any."""
    match match:
        case AnyOf(parts) if all(isinstance(each, Kind | Resources) for each in parts):
            return _without_debugging([each for each in parts if isinstance(each, Kind)])
        case AllOf(parts) | AnyOf(parts):
            confined = [kinds for kinds in map(_kinds_in, parts) if kinds is not None]
            if confined and (isinstance(match, AllOf) or len(confined) == len(parts)):
                return [kind for kinds in confined for kind in kinds]
    return None


def _without_debugging(kinds: list[Kind]) -> list[Kind]:
    """Each `Pod` brings one `Pod/ephemeralcontainers`, which is left to `cover_ephemeral_containers`."""
    kept = kinds[::-1]
    for each in kinds:
        if (each.kind, each.subresource) == ("Pod", ""):
            kept.remove(replace(each, subresource="ephemeralcontainers"))
    return kept[::-1]


def _admits(match: Match, operation: str) -> bool:
    match match:
        case AllOf(parts):
            return all(_admits(each, operation) for each in parts)
        case AnyOf(parts):
            return any(_admits(each, operation) for each in parts)
    return not isinstance(match, Operations) or operation in match.operations


def _shared_selectors(match: Match) -> list[NamespaceLabels]:
    """Those that hold whenever the match does."""
    match match:
        case NamespaceLabels():
            return [match]
        case AllOf(parts):
            return [each for part in parts for each in _shared_selectors(part)]
        case AnyOf((first, *rest)):
            return [
                each
                for each in _shared_selectors(first)
                if all(each in _shared_selectors(part) for part in rest)
            ]
    return []


def _label_selector(selector: Selector) -> JsonObject:
    labels: dict[str, str] = {}
    expressions = []
    for each in selector.requirements:
        if each.operator == "In" and len(each.values) == 1 and each.key not in labels:
            labels[each.key] = each.values[0]
        else:
            expressions.append(
                filled({"key": each.key, "operator": each.operator, "values": list(each.values)})
            )
    return filled({"matchLabels": labels, "matchExpressions": expressions})
