"""Joins rules' pieces into the match conditions of webhooks. It compiles nothing, so the front may run it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from ostiary.backends.cel.screen.formulas import ALWAYS, NEVER, Formula, Test, conjoin, disjoin
from ostiary.backends.cel.screen.limits import MOST_CHARACTERS, MOST_COST, TooLarge
from ostiary.backends.cel.screen.matching import OTHER_RESOURCES, Settled, unmatched
from ostiary.backends.cel.screen.pieces import RuleScreen
from ostiary.backends.cel.screen.simplifying import for_smaller_objects, simplify
from ostiary.backends.cel.screen.writing import write
from ostiary.backends.cel.text.code import Code, among, negate
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.match import AllOf, Match, NamespaceLabels, leaves
from ostiary.ir.routing import in_namespace, may_match
from ostiary.model.request import Route
from ostiary.model.selectors import Selector

# A request that the API server converted shows a match condition another resource than it shows the gateway.
_UNCONVERTED = "request.kind == request.requestKind"
_REMEMBERED_RULES = 8192


class ScreenedRule(Struct, frozen=True, cache_hash=True):
    """A rule that may deny or warn. With a `namespace`, it has no say on a request in any other."""

    match: Match
    screen: RuleScreen = RuleScreen()
    namespace: str = ""


class _Joined(NamedTuple):
    formula: Formula
    text: str


def other_resources(operation: str) -> Route:
    """Stands for every resource and subresource that has no route of its own among those joined."""
    return Route("*", "*", OTHER_RESOURCES, "*", "*", operation, True)


def _unsettled(_: Selector) -> None:
    return None


def join_screen(
    rules: Sequence[ScreenedRule], routes: Iterable[Route], settled: Settled = _unsettled
) -> tuple[str, ...] | None:
    """Give a webhook's match conditions, or None if the rules are past the limits on size and cost together.

    All are true for a request that needs the gateway, as one on no listed route does. No two are false of one
    request. `settled` tells what the webhook's namespace selector decides of a rule's.
    """
    listed = list(dict.fromkeys(routes))
    # Each further webhook costs a write more than the rules do. But no tenant may lower another's limits.
    may_shrink = not any(rule.namespace for rule in rules)
    by_text: dict[str, list[Route]] = {}
    passing = [_passing(rule, settled if _has_selector(rule) else _unsettled) for rule in rules]
    for route in listed:
        fitting = _fitting_together(_demands_on(route, passing), may_shrink)
        if fitting is None:
            return None
        by_text.setdefault(fitting.text, []).append(route)
    return tuple(
        f"!(({_is_on(alike, listed)}) && {_UNCONVERTED} && ({text}))"
        for text, alike in by_text.items()
        if text != "false"
    )


def passes_on(route: Route, rule: ScreenedRule, settled: Settled = _unsettled) -> Formula:
    """Where a rule lets a request by, in its own namespace if it has one. NEVER means that none passes."""
    if route.resource != OTHER_RESOURCES and not may_match(rule.match, route):
        return ALWAYS
    match = in_namespace(rule.match, rule.namespace) if rule.namespace else rule.match
    try:
        spared = unmatched(AllOf((match, rule.screen.enforced)), route, settled)
    except (TooLarge, Unprintable):
        spared = NEVER
    passes = rule.screen.passes_on(route)
    for formula in (disjoin(spared, passes), passes, spared):
        if fitting := _fitting_alone((formula,)):
            return fitting.formula
    return NEVER


class _Passing(dict[Route, Formula]):
    """`passes_on` for one rule, by route."""

    def __init__(self, rule: ScreenedRule, settled: Settled) -> None:
        self.rule, self._settled = rule, settled

    def __missing__(self, route: Route) -> Formula:
        return self.setdefault(route, passes_on(route, self.rule, self._settled))


# One policy's change joins all the others again.
_passing = lru_cache(maxsize=_REMEMBERED_RULES)(_Passing)


@lru_cache(maxsize=_REMEMBERED_RULES)
def _has_selector(rule: ScreenedRule) -> bool:
    tests = leaves(AllOf((rule.match, rule.screen.enforced)), excluded=True)
    return any(isinstance(each, NamespaceLabels) for each in tests)


def _demands_on(route: Route, rules: Sequence[_Passing]) -> tuple[Formula, ...]:
    """Many tenants have the same rule, which is then written once."""
    namespaces: dict[Formula, set[str]] = {}
    for passing in rules:
        namespaces.setdefault(passing[route], set()).add(passing.rule.namespace)
    return tuple(
        formula if "" in names else disjoin(_is_outside(names), formula)
        for formula, names in namespaces.items()
    )


def _is_outside(namespaces: set[str]) -> Formula:
    inside = among(Code("request.namespace"), sorted(namespaces))
    return disjoin(
        Test("!has(request.namespace)", "has(request.namespace)"), Test(negate(inside).text, inside.text)
    )


def _fitting(formulas: tuple[Formula, ...], may_shrink: bool = False) -> _Joined | None:
    """All of the formulas as one, or None past the limits."""
    with suppress(TooLarge):
        whole = simplify(conjoin(*formulas))
        text, cost = write(whole)
        if may_shrink and cost > MOST_COST:
            whole = for_smaller_objects(whole)
            text, cost = write(whole)
        if len(text) <= MOST_CHARACTERS and cost <= MOST_COST:
            return _Joined(whole, text)
    return None


# Most routes share their rules with another. Whole screens are large, and each change makes new ones.
_fitting_alone, _fitting_together = lru_cache(maxsize=4096)(_fitting), lru_cache(maxsize=256)(_fitting)


def _is_on(routes: list[Route], listed: Iterable[Route]) -> str:
    named = [route for route in routes if route.resource != OTHER_RESOURCES]
    tests = [_is_one_of(named)]
    for route in routes:
        if route.resource == OTHER_RESOURCES:
            own = [
                each
                for each in listed
                if each.resource != OTHER_RESOURCES and each.operation == route.operation
            ]
            tests.append(
                conjoin(_among("operation", [route.operation]), Test(f"!({write(_is_one_of(own)).text})"))
            )
    return write(disjoin(*tests)).text


def _is_one_of(routes: list[Route]) -> Formula:
    operations: dict[tuple[str, str, str, str], list[str]] = {}
    for route in routes:
        place = route.group, route.version, route.subresource, route.resource
        operations.setdefault(place, []).append(route.operation)
    resources: dict[tuple[str, ...], list[str]] = {}
    for (*api, resource), listed in operations.items():
        resources.setdefault((*api, *sorted(listed)), []).append(resource)
    return disjoin(
        *(
            conjoin(
                _among("resource.resource", plurals),
                _among("operation", listed),
                _among("resource.group", [group]),
                _among("resource.version", [version]),
                Test("has(request.subResource)") if subresource else Test("!has(request.subResource)"),
                _among("subResource", [subresource]) if subresource else ALWAYS,
            )
            for (group, version, subresource, *listed), plurals in resources.items()
        )
    )


def _among(field: str, values: list[str]) -> Test:
    return Test(among(Code(f"request.{field}"), sorted(values)).text)
