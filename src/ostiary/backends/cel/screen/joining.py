"""Joins rules' pieces into the match conditions of webhooks. It compiles nothing, so the front may run it."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from ostiary.backends.cel.screen.formulas import ALWAYS, NEVER, Formula, Test, conjoin, disjoin
from ostiary.backends.cel.screen.limits import MOST_CHARACTERS, MOST_COST, TooLarge
from ostiary.backends.cel.screen.matching import OTHER_RESOURCES, Settled, unmatched
from ostiary.backends.cel.screen.pieces import RuleScreen
from ostiary.backends.cel.screen.simplifying import simplify
from ostiary.backends.cel.screen.writing import write
from ostiary.backends.cel.text.code import Code, among
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.match import AllOf, Match
from ostiary.ir.routing import may_match
from ostiary.model.request import Route

# A request that the API server converted shows a match condition another resource than it shows the gateway.
_UNCONVERTED = "request.kind == request.requestKind"
_MOST_CONDITIONS = 32  # A webhook may have 64. Routes that would need more are not screened.


class ScreenedRule(Struct, frozen=True):
    """A rule that may deny or warn. `key` is the caller's name for it, and `match` is confined to its namespace."""

    key: Hashable
    match: Match
    screen: RuleScreen = RuleScreen()


class WebhookScreen(Struct, frozen=True):
    """The match conditions of one webhook. They are all true for a request that needs the gateway."""

    conditions: tuple[str, ...]
    rules: frozenset[Hashable]  # the keys of those that it tests
    routes: tuple[Route, ...]  # those on which it tests them


class _Share(NamedTuple):
    """Those of a route's rules that fit in one expression."""

    text: str
    rules: frozenset[Hashable]


def other_resources(operation: str) -> Route:
    """Stands for every resource and subresource that has no route of its own among those joined."""
    return Route("*", "*", OTHER_RESOURCES, "*", "*", operation, True)


def join_screens(
    rules: Sequence[ScreenedRule], routes: Iterable[Route], settled: Settled = lambda _: None
) -> list[WebhookScreen]:
    """Give the conditions for one webhook, or for several if the rules are past the limits of one.

    `rules` must have every rule of the webhook's path that may deny or warn. Register each screen on a copy of
    the same webhook: a request is called for by each that it does not pass. The first calls for every request
    on no listed route. `settled` tells what the webhook's namespace selector decides of a rule's.
    """
    shares = {route: _shares_on(route, rules, settled) for route in dict.fromkeys(routes)}
    screens = []
    for place in range(max(map(len, shares.values()), default=1)):
        here = {route: each[place] for route, each in shares.items() if place < len(each)}
        by_text: dict[str, list[Route]] = {}
        for route, share in here.items():
            by_text.setdefault(share.text, []).append(route)
        conditions = [
            f"!(({_is_on(alike, shares)}) && {_UNCONVERTED} && ({text}))"
            for text, alike in by_text.items()
            if text != "false"
        ][:_MOST_CONDITIONS]
        if place:
            conditions.insert(0, f"({_is_on(list(here), shares)}) && {_UNCONVERTED}")
        keys = frozenset(key for share in here.values() for key in share.rules)
        screens.append(WebhookScreen(tuple(conditions), keys, tuple(here)))
    return screens


def passes_on(route: Route, rule: ScreenedRule, settled: Settled = lambda _: None) -> Formula:
    """Where one rule lets a request by. NEVER means that each request on the route needs the gateway."""
    try:
        spared = unmatched(AllOf((rule.match, rule.screen.enforced)), route, settled)
    except (TooLarge, Unprintable):
        spared = NEVER
    passes = rule.screen.passes_on(route)
    for formula in (disjoin(spared, passes), passes, spared):
        if fitting := _fitting((formula,)):
            return fitting[0]
    return NEVER


def _shares_on(route: Route, rules: Sequence[ScreenedRule], settled: Settled) -> list[_Share]:
    reached = (rule for rule in rules if route.resource == OTHER_RESOURCES or may_match(rule.match, route))
    found = [(rule.key, passes_on(route, rule, settled)) for rule in reached]
    found = [(key, formula) for key, formula in found if formula != ALWAYS]
    if any(formula == NEVER for _, formula in found):
        return [_Share("false", frozenset(key for key, _ in found))]
    return list(_split(found))


def _split(rules: list[tuple[Hashable, Formula]]) -> Iterator[_Share]:
    if fitting := _fitting(tuple(dict.fromkeys(formula for _, formula in rules))):
        yield _Share(fitting[1], frozenset(key for key, _ in rules))
    elif len(rules) == 1:
        yield _Share("false", frozenset({rules[0][0]}))
    else:
        yield from _split(rules[: len(rules) // 2])
        yield from _split(rules[len(rules) // 2 :])


@lru_cache(
    maxsize=4096
)  # One policy's change joins all again, and most routes share their rules with another.
def _fitting(formulas: tuple[Formula, ...]) -> tuple[Formula, str] | None:
    with suppress(TooLarge):
        whole = simplify(conjoin(*formulas))
        text, cost = write(whole)
        if len(text) <= MOST_CHARACTERS and cost <= MOST_COST:
            return whole, text
    return None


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
    for (*place, resource), listed in operations.items():
        resources.setdefault((*place, *sorted(listed)), []).append(resource)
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
