"""Turns a policy's rules into their pieces of the screen. It runs in a worker, or offline."""

from collections.abc import Iterator
from itertools import product

from ostiary.analysis.schemas import ANY
from ostiary.backends.cel.screen.checks import rule_passes
from ostiary.backends.cel.screen.formulas import NEVER, Formula
from ostiary.backends.cel.screen.limits import FAIR_RULE_COST, MOST_RULE_CHARACTERS, MOST_RULE_COST, TooLarge
from ostiary.backends.cel.screen.pieces import ANY_KIND, Obstacle, Piece, RuleScreen, target_of
from ostiary.backends.cel.screen.printing import RulePrinting
from ostiary.backends.cel.screen.shapes import RequestShape, built_in_schemas
from ostiary.backends.cel.screen.simplifying import simplify
from ostiary.backends.cel.screen.writing import write
from ostiary.ir import match as ir
from ostiary.ir.effects import Validate
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.routing import may_match
from ostiary.ir.summary import validation_of
from ostiary.lang.cel.tree import Node
from ostiary.model.request import OPERATIONS, Route
from ostiary.model.result import Action
from ostiary.model.wildcard import has_wildcard

INTERNAL_ERROR = "internal error"

_FELT = Action.DENY | Action.WARN
# Divisors of the limits on an object's size, each with the cost at which no greater one is tried.
_ATTEMPTS = ((1, FAIR_RULE_COST), (2, 2 * FAIR_RULE_COST), (4, MOST_RULE_COST))
# A custom kind with the name of a built-in one is rare, and costs more since nothing is known of its types.
_NAMESAKE_ATTEMPTS = (*_ATTEMPTS, (8, MOST_RULE_COST))
_MOST_STEPS = 20_000
_OF_THE_SAME_KIND = ("", "status", "ephemeralcontainers", "resize")  # subresources


def screen_policy(policy: Policy) -> tuple[RuleScreen | None, ...]:
    """One for each rule, in order, and None for a rule that can neither deny nor warn when validating."""
    trees: dict[str, Node] = {}
    return tuple(_screen_rule(rule, trees) for rule in policy.rules)


def _screen_rule(rule: Rule, trees: dict[str, Node]) -> RuleScreen | None:
    validation = validation_of(rule.effect)
    if validation is None or (enforced := _enforced(validation)) == ir.NOTHING:
        return None
    printed: list[tuple[RulePrinting, Formula]] = []
    targets: dict[Formula, list[str]] = {}
    for target, shape in _targets(rule.match, rule.generated_from is not None):
        formula = next((found for printing, found in printed if shape.agrees_with(printing.shape)), None)
        if formula is None:
            is_namesake = bool(printed) and printed[0][0].shape.is_built_in and not shape.is_built_in
            printed.append(_print(rule, shape, trees, _NAMESAKE_ATTEMPTS if is_namesake else _ATTEMPTS))
            formula = printed[-1][1]
        targets.setdefault(formula, []).append(target)
    return RuleScreen(
        tuple(Piece(tuple(names), formula) for formula, names in targets.items() if formula != NEVER),
        next((printing.obstacle for printing, _ in printed if printing.obstacle), None),
        enforced,
    )


def _print(
    rule: Rule, shape: RequestShape, trees: dict[str, Node], attempts: tuple[tuple[int, int], ...]
) -> tuple[RulePrinting, Formula]:
    """Whatever goes wrong here, the rule is still enforced by the gateway."""
    reason = "it is too long or too costly for the API server"
    try:
        for divisor, enough in attempts:
            shape.divisor = divisor
            printing = RulePrinting(shape, trees)
            formula = simplify(rule_passes(printing, rule), _MOST_STEPS)
            text, cost = write(formula)
            if len(text) > MOST_RULE_CHARACTERS:
                break
            if cost <= enough:
                return printing, formula
    except (TooLarge, RecursionError):
        pass
    except Exception as error:
        reason = f"{INTERNAL_ERROR}: {type(error).__name__}"
    printing.obstacle = Obstacle(reason, "", rule.origin)
    return printing, NEVER


def _enforced(validation: Validate) -> ir.Match:
    """The first override that matches gives the actions."""
    found = ir.EVERYTHING if validation.actions & _FELT else ir.NOTHING
    for each in reversed(validation.overrides):
        if each.actions & _FELT:
            found = ir.AnyOf((each.match, found))
        elif found != ir.NOTHING:
            found = ir.AllOf((ir.Not(each.match), found))
    return found


def _targets(match: ir.Match, generated: bool) -> Iterator[tuple[str, RequestShape]]:
    """Each built-in kind that the match names, and any kind at all if it may be about others."""
    kinds: dict[Route, str] = {}
    others = False
    for named in _named(match):
        found = [] if _is_open(named) else list(_built_in(named))
        kinds |= dict(found)
        others = others or not found or (not generated and _has_namesakes(named))
    for (route, type_name), operation in product(kinds.items(), OPERATIONS):
        asked = Route(
            route.group,
            route.version,
            route.resource,
            route.subresource,
            route.kind,
            operation,
            route.namespaced,
        )
        if operation != "CONNECT" and may_match(match, asked):
            yield target_of(asked), RequestShape(operation, type_name)
    for operation in OPERATIONS if others or not kinds else ():
        if _may_be(match, operation):
            yield f"{operation} {ANY_KIND}", RequestShape(operation, ANY)


def _named(match: ir.Match) -> Iterator[ir.Kind | ir.Resources]:
    """One for each kind or resource, but for those that are only excluded."""
    match match:
        case ir.Kind():
            yield match
        case ir.Resources(groups, versions, resources):
            yield from (ir.Resources(groups, versions, (each,)) for each in resources)
        case ir.AllOf(parts) | ir.AnyOf(parts):
            yield from (named for part in parts for named in _named(part))
        case ir.NewOrOld(part):
            yield from _named(part)


def _parts(named: ir.Kind | ir.Resources) -> tuple[str, str]:
    """The kind or the plural, and the subresource."""
    return (
        (named.kind, named.subresource)
        if isinstance(named, ir.Kind)
        else named.resources[0].partition("/")[::2]
    )


def _is_open(named: ir.Kind | ir.Resources) -> bool:
    name, subresource = _parts(named)
    return has_wildcard(name) or subresource not in _OF_THE_SAME_KIND


def _has_namesakes(named: ir.Kind | ir.Resources) -> bool:
    """With no group, `Service` is Knative's too. Nobody defines another Pod, and most rules are about that."""
    is_open = has_wildcard(named.group) if isinstance(named, ir.Kind) else "*" in named.groups
    return is_open and _parts(named)[0] not in ("Pod", "pods")


def _built_in(named: ir.Kind | ir.Resources) -> Iterator[tuple[Route, str]]:
    name, subresource = _parts(named)
    for known in built_in_schemas().kinds:
        each = known.resource
        if name in (each.kind, each.plural):
            route = Route(
                each.group, each.version, each.plural, subresource, each.kind, "CREATE", each.namespaced
            )
            if may_match(named, route):
                yield route, known.type_name


def _may_be(match: ir.Match, operation: str) -> bool:
    match match:
        case ir.Operations(operations):
            return operation in operations or "*" in operations
        case ir.AllOf(parts):
            return all(_may_be(part, operation) for part in parts)
        case ir.AnyOf(parts):
            return any(_may_be(part, operation) for part in parts)
        case ir.NewOrOld(part):
            return _may_be(part, operation)
    return True
