"""Screens the validating webhooks as closely as the configuration has room for."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from ostiary.backends.cel.screen.writing import compiling_cost
from ostiary.cluster.screen.crowding import crowded_policies, crowded_tenants, merged, weights_of
from ostiary.cluster.screen.duties import Duty
from ostiary.cluster.screen.hooks import NO_CONDITIONS, HookScreener
from ostiary.cluster.webhooks.configuration import ResourceWebhooks, WebhookPlan, layout_of, size_of, written
from ostiary.cluster.webhooks.layout import ROOM_BYTES, Hook
from ostiary.cluster.webhooks.reach import MOST_SELECTORS
from ostiary.ir.summary import PolicySummary
from ostiary.model.result import PolicyRef

_MOST_RESERVED_BYTES = 400_000
_MOST_CONDITIONS = (
    62  # A webhook may have 64. One may be for namespaces, and one for the regions' common rules.
)
_MOST_HOOKS = 1000
NO_ROOM = "the webhook configuration has no room for its screen"


class ScreenRoom(NamedTuple):
    """The API server compiles all the screens twice at each change, and writes wait for the second time."""

    compiling_microseconds: int
    # Of printed rules. More would hardly ever fit in that time, and are slow to try.
    policy_bytes: int
    tenant_bytes: int


ROOM = ScreenRoom(300_000, 500_000, 200_000)
# Among many policies the rest of a change takes longer, and changes come more often.
MANY_POLICIES, ROOM_AMONG_MANY = 1000, ScreenRoom(100_000, 250_000, 50_000)


class ScreenPlan(Struct, frozen=True, dict=True):
    duties: dict[PolicyRef, list[Duty]]
    edited: frozenset[PolicyRef] = frozenset()  # nothing that these match passes
    screens_tenants: bool = True

    @property
    def room(self) -> ScreenRoom:
        room = ROOM if len(self.duties) <= MANY_POLICIES else ROOM_AMONG_MANY
        return room if self.screens_tenants else room._replace(tenant_bytes=0)

    @cached_property
    def enforced(self) -> list[Duty]:
        return [duty for duties in self.duties.values() for duty in duties if duty.enforced]

    @cached_property
    def weights(self) -> Counter[PolicyRef]:
        return weights_of(self.enforced)

    def edits_need_opening(self, unscreened: Mapping[PolicyRef, str]) -> bool:
        """They do not if every write that the edited policies match goes to the gateway anyway."""
        return any(
            duty.validated and not (duty.enforced and unscreened.get(policy) == NO_ROOM)
            for policy in self.edited
            for duty in self.duties.get(policy, ())
        )

    def cluster_wide_bytes(self, without: Collection[PolicyRef] = ()) -> int:
        return sum(each for ref, each in self.weights.items() if not (ref.namespace or ref in without))


class _ScreenDetail(NamedTuple):
    """What is left out of the screen."""

    tenants: set[str]
    policies: set[PolicyRef]  # cluster-wide ones
    regions: int = MOST_SELECTORS

    def leaves_out(self, policy: PolicyRef) -> bool:
        return policy.namespace in self.tenants or policy in self.policies


def screened_webhooks(
    plan: WebhookPlan,
    screen: ScreenPlan,
    policies: Iterable[PolicySummary],
    unconditional: frozenset[PolicyRef] = frozenset(),
) -> tuple[ResourceWebhooks, dict[PolicyRef, str]]:
    """Returns the validating webhooks, and what kept any policy's screen out of them."""
    # The screens of cluster-wide policies have copies.
    reserved = min(4 * screen.cluster_wide_bytes(), _MOST_RESERVED_BYTES)
    layout = layout_of(plan, "validate", policies, reserved, screened=True)
    detail: _ScreenDetail | None = _ScreenDetail(
        crowded_tenants(screen.weights, screen.room.tenant_bytes),
        crowded_policies(screen.enforced, screen.weights, screen.room.policy_bytes),
    )
    while detail:
        hooks, unscreened = _screened(plan, layout.hooks, screen, detail)
        if (fullness := _fullness(plan, screen.room, hooks)) <= 1:
            hooks.sort(key=lambda hook: hook.role.observes)
            return written(plan, "validate", layout._replace(hooks=hooks), unconditional), unscreened
        detail = _coarser(screen, detail, fullness)
    return written(plan, "validate", layout, unconditional), dict.fromkeys(screen.duties, NO_ROOM)


def _fullness(plan: WebhookPlan, room: ScreenRoom, hooks: list[Hook]) -> float:
    """The largest share of a limit that these take."""
    return max(
        len(hooks) / _MOST_HOOKS,
        sum(size_of(plan, "validate", hook) for hook in hooks) / ROOM_BYTES,
        sum(compiling_cost(text) for hook in hooks for text in hook.screen) / room.compiling_microseconds,
    )


def _coarser(screen: ScreenPlan, detail: _ScreenDetail, fullness: float) -> _ScreenDetail | None:
    """Tenants give way first, then selectors, then the resources whose policies ask most."""
    for room in (screen.room.tenant_bytes // 4, 0) if fullness < 2 else (0,):
        if (tenants := crowded_tenants(screen.weights, room)) > detail.tenants:
            return detail._replace(tenants=tenants)
    kept = [duty for duty in screen.enforced if not detail.leaves_out(duty.policy)]
    if detail.regions > 1 and any(duty.selectors for duty in kept):
        return detail._replace(regions=1)
    if not kept:
        return None
    room = int(0.9 * screen.cluster_wide_bytes(without=detail.policies) / fullness)
    return detail._replace(policies=crowded_policies(screen.enforced, screen.weights, room))


def _screened(
    plan: WebhookPlan, hooks: list[Hook], screen: ScreenPlan, detail: _ScreenDetail
) -> tuple[list[Hook], dict[PolicyRef, str]]:
    unscreened = dict.fromkeys(filter(detail.leaves_out, screen.weights), NO_ROOM)
    opened = {duty: duty.opened() for policy in screen.edited for duty in screen.duties.get(policy, ())}
    screened: list[Hook] = []
    by_path: dict[int, list[Duty]] = {}  # The webhooks of one path share their list of policies.
    for hook in hooks:
        own = 0 if hook.shared else len(hook.policies[0].webhook.match_conditions)
        most = _MOST_CONDITIONS - len(plan.settings.match_conditions) - own
        if most <= 0:
            unscreened |= {policy.ref: NO_CONDITIONS for policy in hook.policies}
        if id(hook.policies) not in by_path:
            duties = (
                opened.get(duty, duty) for policy in hook.policies for duty in screen.duties[policy.ref]
            )
            by_path[id(hook.policies)] = merged(duties, detail.leaves_out)
        screener = HookScreener(plan.needs.coverage, hook, most, detail.regions, detail.tenants)
        screened += screener.hooks(by_path[id(hook.policies)])
        unscreened = screener.unscreened | unscreened
    return screened, unscreened
