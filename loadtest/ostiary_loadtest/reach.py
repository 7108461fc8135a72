"""Works out which policies a load test's traffic reaches, and how much of it a cluster would send the gateway."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from ostiary.analysis.scanning import is_scanned_alike
from ostiary.backends.cel.screen.joining import ScreenedRule, join_screen
from ostiary.backends.cel.screen.pieces import RuleScreen
from ostiary.backends.cel.screen.rules import screen_policy
from ostiary.cluster.screen.regions import selectors_in
from ostiary.engine.active_rule import ActiveRule, RoutedRule
from ostiary.engine.matching import holds, namespace_of
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.handover import is_handed_over
from ostiary.ir.match import AllOf
from ostiary.ir.selection import PHASES
from ostiary.ir.summary import Phase, summarize
from ostiary.lang.cel.compiler import Exact
from ostiary.lang.cel.environment import Environment
from ostiary.lang.scope import BUDGET, Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.lookups import Facts
from ostiary.model.request import Request
from ostiary.model.values import JsonObject, dig
from ostiary_loadtest.report import ScreenShares

_NAMES = Environment(frozenset({"object", "oldObject", "request"}))


def unmatched_policies(
    snapshot: Snapshot, facts: Facts, requests: Iterable[JsonObject], webhooks: Iterable[str]
) -> list[str]:
    """The policies that no request matches on these webhooks. The run says nothing of their cost."""
    phases = [phase for webhook in webhooks for phase in PHASES[webhook]]
    left = dict.fromkeys(policy.ref for policy in snapshot.policies)
    for raw in requests:
        context = Context(Request(raw), facts)
        for routed in _on_route(snapshot, context.request, phases):
            if routed.policy in left and _may_match(routed, context):
                del left[routed.policy]
    return [ref.key for ref in left]


def screen_shares(snapshot: Snapshot, facts: Facts, requests: Iterable[JsonObject]) -> ScreenShares:
    """Run each rule's screen as an API server would, with the chart's default settings."""
    screen = _Screen(snapshot)
    fates = Counter(screen.fate_of(Context(_as_conditions_see(raw), facts)) for raw in requests)
    return ScreenShares(**{fate: round(count / fates.total(), 4) for fate, count in fates.items()})


class _Screen:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._screens: dict[int, RuleScreen | None] = {}  # by the identity of the rule
        self._conditions: dict[object, list[Exact]] = {}
        self._is_scanned = cache(lambda active: is_scanned_alike(active.policy, active.rule))

    def fate_of(self, context: Context) -> str:
        """The name of a field of ScreenShares."""
        request = context.request
        if any(_on_route(self._snapshot, request, PHASES["mutate"])):
            return "mutated"
        validating = list(_on_route(self._snapshot, request, [Phase.VALIDATE]))
        planning = list(_on_route(self._snapshot, request, [Phase.PLAN]))
        if not (validating or planning):
            return "unmatched"
        if not all(self._passes(routed.active, context) for routed in validating):
            return "judged"
        observed = any(self._is_unscanned_audit(routed.active, request) for routed in validating)
        return "observed" if observed or any(_hands_over(each, request) for each in planning) else "screened"

    def _screen_of(self, active: ActiveRule) -> RuleScreen | None:
        if id(active.rule) not in self._screens:
            self._screens.update(zip(map(id, active.policy.rules), screen_policy(active.policy), strict=True))
        return self._screens[id(active.rule)]

    def _passes(self, active: ActiveRule, context: Context) -> bool:
        screen, route = self._screen_of(active), context.request.route
        if screen is None:
            return True
        try:
            selects = any(selectors_in(AllOf((active.match, screen.enforced))))
            namespace = namespace_of(context) if selects else None
            key = (active, route, repr(dig(namespace, "metadata", "labels")))
            if key not in self._conditions:
                rule = ScreenedRule(active.match, screen, active.policy.ref.namespace)
                texts = join_screen(
                    [rule], [route], lambda each: each.selects(namespace) if selects else None
                )
                self._conditions[key] = [Exact(text, _NAMES) for text in texts or ()]
            context.budget = BUDGET
            return any(each.run(root_scope(context)) is False for each in self._conditions[key])
        except (EvalError, BudgetExceeded):  # A user's manifest may hold what no API server would send.
            return False

    def _is_unscanned_audit(self, active: ActiveRule, request: Request) -> bool:
        is_stored = request.route.operation in ("CREATE", "UPDATE") and not request.route.subresource
        return self._screen_of(active) is None and not (is_stored and self._is_scanned(active))


def _on_route(snapshot: Snapshot, request: Request, phases: Iterable[Phase]) -> Iterator[RoutedRule]:
    for phase in phases:
        yield from snapshot.on_route(phase, request.route, request.namespace).all


def _may_match(routed: RoutedRule, context: Context) -> bool:
    try:
        return holds(routed.residual, context)
    except EvalError:
        return True


def _hands_over(routed: RoutedRule, request: Request) -> bool:
    rules = (each for each in summarize(routed.active.policy).rules if each.name == routed.active.rule.name)
    return any(is_handed_over(rule, request.route) for rule in rules)


def _as_conditions_see(raw: JsonObject) -> Request:
    return Request({"requestKind": raw["kind"]} | {key: value for key, value in raw.items() if value != ""})
