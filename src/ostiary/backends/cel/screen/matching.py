"""Whether a rule's Match holds, as far as a match condition can tell. It mirrors `engine.matching`."""

from collections.abc import Callable
from typing import TypeAlias

from ostiary.backends.cel.screen import requests
from ostiary.backends.cel.screen.formulas import ALWAYS, Formula, Test
from ostiary.backends.cel.screen.lists import Loops
from ostiary.backends.cel.screen.relations import all_hold, among, any_holds, holds_of_any, like, like_any
from ostiary.backends.cel.screen.shapes import RequestShape
from ostiary.backends.cel.screen.values import (
    NO_KEY,
    UNKNOWN,
    Cases,
    Computed,
    Fixed,
    Item,
    by_kind,
    decided,
    fixed,
    member,
    opposite,
    sides,
    surely,
    then,
)
from ostiary.ir import match as ir
from ostiary.ir.routing import NAME_LABEL, is_namespace, narrow
from ostiary.model.request import Route
from ostiary.model.selectors import Requirement, Selector

# Whether every namespace that a webhook is sent is selected, or none is; None if that varies.
Settled: TypeAlias = Callable[[Selector], bool | None]

OTHER_RESOURCES = "*"


def unmatched(match: ir.Match, route: Route, settled: Settled) -> Formula:
    """Where the match surely does not hold. The route's resource may be OTHER_RESOURCES."""
    shape = RequestShape(route.operation)
    if route.resource != OTHER_RESOURCES:
        match = narrow(match, route)
    return sides(_MatchPrinter(route, shape, requests.subject(shape), settled).holds(match)).no


class _MatchPrinter:
    def __init__(self, route: Route, shape: RequestShape, subject: Cases, settled: Settled) -> None:
        self._route = route
        self._shape = shape
        self._subject = subject
        self._settled = settled
        self._loops = Loops()

    def holds(self, match: ir.Match) -> Cases:
        match match:
            case ir.AllOf(parts):
                return all_hold(list(map(self.holds, parts)))
            case ir.AnyOf(parts):
                return any_holds(list(map(self.holds, parts)))
            case ir.Not(part):
                return opposite(self.holds(part))
            case ir.NewOrOld(part):
                return any_holds([self.holds(part), self._of_the_old(part)])
            case ir.Unconverted():
                return fixed(True)  # No screen passes a converted request.
            case ir.Names(names, wildcards):
                return self._named(names, wildcards)
            case ir.Namespaces(patterns):
                return self._in_namespaces(patterns)
            case ir.Labels(selector, or_old):
                return self._labelled(selector, or_old)
            case ir.Annotations(pairs):
                return self._annotated(pairs)
            case ir.NamespaceLabels():
                return self._namespace_labelled(match)
            case ir.Subjects(usernames, groups):
                return self._by_user(usernames, groups)
            case ir.Roles():
                return UNKNOWN
        return self._on_any_route(match)

    def _of_the_old(self, match: ir.Match) -> Cases:
        if self._route.operation != "UPDATE":
            return fixed(False)
        return _MatchPrinter(self._route, self._shape, requests.old_object(self._shape), self._settled).holds(
            match
        )

    def _on_any_route(self, match: ir.Kind | ir.Resources | ir.Operations | ir.Scoped) -> Cases:
        """What `narrow` decides for a known route."""
        group, version, resource = (
            Computed(f"request.resource.{name}", str) for name in ("group", "version", "resource")
        )
        part = _or_empty(requests.omissible("request.subResource"))
        match match:
            case ir.Operations():
                return fixed(narrow(match, self._route) == ir.EVERYTHING)
            case ir.Scoped(namespaced):
                return self._is_namespaced() if namespaced else opposite(self._is_namespaced())
            case ir.Kind():
                named = like(Computed("request.kind.kind", str), match.kind)
                # A subresource may also go by its parent's plural, which is left open here.
                kind = any_holds(
                    [named, then(part, lambda each: fixed(False) if isinstance(each, Fixed) else ())]
                )
                subresource = then(part, lambda each: like(each, match.subresource))
                return all_hold([kind, like(group, match.group), like(version, match.version), subresource])

        def listed(item: Item, *values: str) -> Cases:
            return fixed(True) if "*" in values else among(item, Fixed(list(values)), self._loops)

        def is_resource(pattern: str) -> Cases:
            plural, _, subresource = pattern.partition("/")
            return all_hold([listed(resource, plural), then(part, lambda each: listed(each, subresource))])

        named = any_holds(list(map(is_resource, match.resources)))
        return all_hold([named, listed(group, *match.groups), listed(version, *match.versions)])

    def _is_namespace(self) -> Cases:
        if self._route.resource != OTHER_RESOURCES:
            return fixed(is_namespace(self._route))
        return self._on_any_route(ir.Resources(("",), ("*",), ("namespaces/*",)))

    def _is_namespaced(self) -> Cases:
        if self._route.resource != OTHER_RESOURCES:
            return fixed(self._route.namespaced)
        has = Test("has(request.namespace)", "!has(request.namespace)")
        return all_hold([decided(has, has.negated), opposite(self._is_namespace())])

    def _metadata(self, subject: Cases, key: str, kind: type) -> Cases:
        """Of that kind, or NO_KEY."""
        for step, wanted in (("metadata", dict), (key, kind)):
            subject = _typed_member(subject, step, wanted)
        return subject

    def _name(self) -> Cases:
        own = _or_empty(self._metadata(self._subject, "name", str))
        return then(requests.omissible("request.name"), lambda name: own if name is NO_KEY else surely(name))

    def _named(self, names: tuple[str, ...], wildcards: bool) -> Cases:
        if not wildcards:
            return then(self._name(), lambda name: among(name, Fixed(list(names)), self._loops))
        prefix = _or_empty(self._metadata(self._subject, "generateName", str))

        def or_prefix(name: Item) -> Cases:
            return then(like(name, ""), lambda empty: prefix if empty.is_true else surely(name))

        return then(then(self._name(), or_prefix), lambda name: like_any(name, names, self._loops))

    def _in_namespaces(self, patterns: tuple[str, ...]) -> Cases:
        inside = _or_empty(requests.omissible("request.namespace"))
        name = then(self._is_namespace(), lambda itself: self._name() if itself.is_true else inside)
        return then(name, lambda each: like_any(each, patterns, self._loops))

    def _labelled(self, selector: Selector, or_old: bool) -> Cases:
        if not or_old or not selector.requirements:
            return self._selected(selector, self._subject)

        def with_metadata(subject: Cases) -> Cases:
            has = then(_typed_member(subject, "metadata", dict), lambda found: fixed(found is not NO_KEY))
            return all_hold([has, self._selected(selector, subject)])

        # Where the old object stands in for the new one, the new one is out of sight.
        return any_holds([with_metadata(self._subject), with_metadata(requests.old_object(self._shape))])

    def _selected(self, selector: Selector, subject: Cases) -> Cases:
        def select(labels: Item) -> Cases:
            if labels is NO_KEY:
                return fixed(selector.selects({}))
            return all_hold([self._required(each, labels) for each in selector.requirements])

        return then(self._metadata(subject, "labels", dict), select) if selector.requirements else fixed(True)

    def _required(self, requirement: Requirement, labels: Item) -> Cases:
        if requirement.operator == "Like":
            return self._has_pair(labels, requirement.key, requirement.values[0])
        return then(member(labels, Fixed(requirement.key)), lambda value: self._allows(requirement, value))

    def _allows(self, requirement: Requirement, value: Item) -> Cases:
        if value is NO_KEY:
            return fixed(requirement.holds({}))
        if requirement.operator not in ("In", "NotIn"):
            return fixed(requirement.operator == "Exists")
        listed = among(value, Fixed(list(requirement.values)), self._loops)
        return listed if requirement.operator == "In" else opposite(listed)

    def _annotated(self, pairs: tuple[tuple[str, str], ...]) -> Cases:
        def has_all(found: Item) -> Cases:
            return (
                fixed(False)
                if found is NO_KEY
                else all_hold([self._has_pair(found, *pair) for pair in pairs])
            )

        return then(self._metadata(self._subject, "annotations", dict), has_all)

    def _has_pair(self, holder: Item, key: str, value: str) -> Cases:
        def is_pair(name: Item) -> Cases:
            text = then(member(holder, name), lambda found: by_kind(found, str))
            return all_hold([like(name, key), then(text, lambda found: like(found, value))])

        return holds_of_any(holder, is_pair, self._loops)

    def _namespace_labelled(self, match: ir.NamespaceLabels) -> Cases:
        def elsewhere(namespaced: Item) -> Cases:
            if not namespaced.is_true:
                return fixed(match.if_cluster_scoped)
            whole = self._settled(match.selector)
            return (
                all_hold(list(map(self._of_namespace, match.selector.requirements)))
                if whole is None
                else fixed(whole)
            )

        own = self._selected(match.selector, self._subject)
        return then(
            self._is_namespace(),
            lambda itself: own if itself.is_true else then(self._is_namespaced(), elsewhere),
        )

    def _of_namespace(self, requirement: Requirement) -> Cases:
        """Of a namespace's labels only its name can be seen."""
        if requirement.key == NAME_LABEL and requirement.operator != "Like":
            name = requests.omissible("request.namespace")
            return then(name, lambda each: self._allows(requirement, each))
        found = self._settled(Selector((requirement,)))
        return UNKNOWN if found is None else fixed(found)

    def _by_user(self, usernames: tuple[str, ...], groups: tuple[str, ...]) -> Cases:
        def is_user(name: Item) -> Cases:
            return fixed(False) if name is NO_KEY else like_any(name, usernames, self._loops)

        def has_group(found: Item) -> Cases:
            if found is NO_KEY or not groups:
                return fixed(False)
            return holds_of_any(found, lambda each: like_any(each, groups, self._loops), self._loops)

        user = then(requests.omissible("request.userInfo.username"), is_user)
        return any_holds([user, then(requests.user_groups(), has_group)])


def _or_empty(cases: Cases) -> Cases:
    return then(cases, lambda item: fixed("") if item is NO_KEY else surely(item))


def _typed_member(holders: Cases, key: str, kind: type) -> Cases:
    def read(holder: Item) -> Cases:
        if holder.kind is not dict:
            return ((ALWAYS, NO_KEY),)
        return then(member(holder, Fixed(key)), lambda found: by_kind(found, kind))

    return then(holders, read)
