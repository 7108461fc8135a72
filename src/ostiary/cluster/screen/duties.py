"""For each rule, the requests that it must judge before they are stored, and those that it only has to see."""

from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.screen.joining import ScreenedRule
from ostiary.backends.cel.screen.pieces import Obstacle, RuleScreen
from ostiary.cluster.screen.printed import PrintedRule, PrintedUnit
from ostiary.cluster.screen.regions import selectors_in
from ostiary.cluster.webhooks.coverage import ResourceOperation
from ostiary.cluster.webhooks.label_sets import LabelSet
from ostiary.cluster.webhooks.needs import Needs, Want
from ostiary.ir.call_roles import rule_key
from ostiary.ir.handover import needs_request
from ostiary.ir.match import EVERYTHING, AllOf, AnyOf, Match, Operations, Resources
from ostiary.ir.routing import in_any_namespace
from ostiary.ir.summary import Phase, PolicySummary, RuleSummary
from ostiary.model import wildcard
from ostiary.model.errors import Origin
from ostiary.model.result import Action, PolicyRef

_UNPRINTED = RuleScreen(obstacle=Obstacle("no worker could print it", "", Origin()))


class Duty(Struct, frozen=True, eq=False, dict=True):
    """One rule. It may deny or warn about the requests that are `enforced`, and the screen tests those.

    A tenant's rule wants requests in its own namespace only.
    """

    policy: PolicyRef
    name: str
    match: Match  # without a tenant's namespace
    screen: RuleScreen
    weight: int
    enforced: list[Want]
    observed: list[Want]
    validated: list[Want]  # whatever its action
    stands_for: frozenset[str] | None = None  # where it is merged from many: their policies' namespaces

    @cached_property
    def key(self) -> int:
        return rule_key(self.policy, self.name)

    @property
    def resources(self) -> Match:
        """As much of its match as a webhook's rules say."""
        return _as_match(frozenset(want.cell for want in self.enforced if want.destination is None))

    @cached_property
    def selectors(self) -> list[LabelSet]:
        return list(selectors_in(AllOf((self.match, self.screen.enforced))))

    def screened(self, *, among_wildcards: bool = False) -> ScreenedRule:
        """On a wildcard's route a kind cannot always be told from a request, and a resource can."""
        rule = self._screened
        return replace(rule, match=AllOf((self.resources, self.match))) if among_wildcards else rule

    @cached_property
    def _screened(self) -> ScreenedRule:
        return ScreenedRule(self.match, self.screen, self.policy.namespace)

    def fallen_back(self, reason: str) -> "Duty":
        """Only the requests that it does not match pass."""
        return replace(self, screen=RuleScreen(obstacle=Obstacle(reason, "", Origin())), weight=0)

    def opened(self) -> "Duty":
        """Every request for its resources goes to the gateway."""
        enforcing = replace(self, enforced=self.validated, screen=RuleScreen())
        return replace(enforcing, match=enforcing.resources)


class Audience(NamedTuple):
    """Who learns of a write besides the rules that judge it."""

    exceptions: Collection[PrintedUnit] = ()
    scanned: Collection[tuple[str, str]] = ()  # the groups and resources whose writes the scan follows
    recording: bool = False


def enforces(rule: RuleSummary) -> bool:
    return Phase.VALIDATE in rule.phases and bool(rule.actions & (Action.DENY | Action.WARN))


def duties_of(needs: Needs, policy: PolicySummary, unit: PrintedUnit, audience: Audience) -> list[Duty]:
    duties = []
    for rule, printed in zip(policy.rules, unit.rules or [PrintedRule()] * len(policy.rules), strict=True):
        wants = needs.of_rule("validate", policy, rule)
        observed = wants if audience.recording else list(_observed(needs, policy, rule, printed, audience))
        validated = wants if Phase.VALIDATE in rule.phases else []
        duties.append(
            Duty(
                policy.ref,
                rule.name,
                in_any_namespace(policy.ref, rule.match),
                printed.screen or _UNPRINTED,
                printed.weight,
                validated if enforces(rule) else [],
                wants if observed == wants else observed,  # Many rules share that list.
                validated,
            )
        )
    return duties


def _observed(
    needs: Needs, policy: PolicySummary, rule: RuleSummary, printed: PrintedRule, audience: Audience
) -> Iterator[Want]:
    wants = needs.of_rule("validate", policy, rule)
    if Phase.PLAN in rule.phases:
        yield from (
            want
            for want in wants
            if needs_request(rule, want.cell.operation, want.cell.resource.partition("/")[2])
        )
        return
    created = {want.cell[:3] for want in wants if want.cell.operation == "CREATE"}

    def is_unscanned(want: Want) -> bool:
        cell = want.cell
        return not (
            printed.scanned_alike
            and cell.operation in ("CREATE", "UPDATE")
            and cell[:3] in created
            and (cell.group, cell.resource) in audience.scanned
        )

    audits = not enforces(rule) or (printed.screen is not None and printed.screen.enforced != EVERYTHING)
    if audits:
        yield from filter(is_unscanned, wants)
    # A result names an exception even where the object did not need it, and the scan cannot always tell.
    for exception in audience.exceptions:
        only_review_tells = not printed.scanned_alike or (audits and not exception.scanned_alike)
        if only_review_tells and _is_exempted(policy.ref, rule, exception):
            yield from needs.of_rule("validate", policy, rule, exception.match)


def _is_exempted(policy: PolicyRef, rule: RuleSummary, exception: PrintedUnit) -> bool:
    return any(
        policy.kind in each.kinds
        and wildcard.matches(each.policy, policy.key)
        and any(wildcard.matches(pattern, rule.name) for pattern in each.rules)
        for each in exception.exempted
    )


@lru_cache(maxsize=1024)
def _as_match(cells: frozenset[ResourceOperation]) -> Match:
    return AnyOf(
        tuple(
            AllOf((Resources((group,), (version,), (resource,)), Operations((operation,))))
            for group, version, resource, operation in sorted({cell[:4] for cell in cells})
        )
    )
