"""Screens the validating webhooks as closely as the configuration has room for."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from ostiary.cluster.screen.crowding import (
    LEAST_WEIGHT,
    MOST_POLICIES,
    crowded_policies,
    crowded_tenants,
    merged,
)
from ostiary.cluster.screen.duties import Duty
from ostiary.cluster.screen.hooks import NO_CONDITIONS, HookScreener
from ostiary.cluster.webhooks.configuration import ResourceWebhooks, WebhookPlan, layout_of, size_of, written
from ostiary.cluster.webhooks.layout import ROOM_BYTES, Hook
from ostiary.cluster.webhooks.reach import MOST_SELECTORS
from ostiary.ir.summary import PolicySummary
from ostiary.model.result import PolicyRef

MOST_TENANT_BYTES = 400_000  # of all tenants' printed rules
_MOST_RESERVED_BYTES = 400_000
_MOST_CONDITIONS = (
    62  # A webhook may have 64. One may be for namespaces, and one for the regions' common rules.
)
_MOST_HOOKS = 1000
_NO_ROOM = "the webhook configuration has no room for its screen"
_TOO_MANY = f"over {MOST_POLICIES} cluster-wide policies deny or warn, and its resources have the most"


class ScreenPlan(Struct, frozen=True, dict=True):
    duties: dict[PolicyRef, list[Duty]]
    edited: frozenset[PolicyRef] = frozenset()  # nothing that these match passes
    tenant_bytes: int = MOST_TENANT_BYTES

    @cached_property
    def enforced(self) -> list[Duty]:
        return [duty for duties in self.duties.values() for duty in duties if duty.enforced]

    @cached_property
    def too_many(self) -> set[PolicyRef]:
        return crowded_policies(self.enforced)

    @property
    def reserved_bytes(self) -> int:
        """For the screens of cluster-wide policies, which have copies."""
        weights = (max(duty.weight, LEAST_WEIGHT) for duty in self.enforced if not duty.policy.namespace)
        return min(4 * sum(weights), _MOST_RESERVED_BYTES)


class _ScreenDetail(NamedTuple):
    tenant_bytes: int
    regions: int = MOST_SELECTORS
    dropped: frozenset[Duty] = frozenset()


def screened_webhooks(
    plan: WebhookPlan,
    screen: ScreenPlan,
    policies: Iterable[PolicySummary],
    unconditional: frozenset[PolicyRef] = frozenset(),
) -> tuple[ResourceWebhooks, dict[PolicyRef, str]]:
    """Returns the validating webhooks, and what kept any policy's screen out of them."""
    layout = layout_of(plan, "validate", policies, screen.reserved_bytes, screened=True)
    for detail in _details(screen):
        hooks, unscreened = _screened(plan, layout.hooks, screen, detail)
        if len(hooks) <= _MOST_HOOKS and sum(size_of(plan, "validate", hook) for hook in hooks) <= ROOM_BYTES:
            hooks.sort(key=lambda hook: hook.role.observes)
            return written(plan, "validate", layout._replace(hooks=hooks), unconditional), unscreened
    return written(plan, "validate", layout, unconditional), dict.fromkeys(screen.duties, _NO_ROOM)


def _details(screen: ScreenPlan) -> Iterator[_ScreenDetail]:
    """Tenants give way first, then selectors, then the largest rules."""
    for tenant_bytes in dict.fromkeys((screen.tenant_bytes, screen.tenant_bytes // 4, 0)):
        yield _ScreenDetail(tenant_bytes)
    yield _ScreenDetail(0, 1)
    largest = sorted(
        (duty for duty in screen.enforced if not (duty.policy.namespace or duty.policy in screen.too_many)),
        key=lambda duty: -duty.weight,
    )
    for power in range(len(largest).bit_length() + 1):
        yield _ScreenDetail(0, 1, frozenset(largest[: 1 << power]))


def _screened(
    plan: WebhookPlan, hooks: list[Hook], screen: ScreenPlan, detail: _ScreenDetail
) -> tuple[list[Hook], dict[PolicyRef, str]]:
    crowded = crowded_tenants(screen.enforced, detail.tenant_bytes)
    unscreened = dict.fromkeys(screen.too_many, _TOO_MANY) | {
        duty.policy: _NO_ROOM
        for duty in screen.enforced
        if duty in detail.dropped or duty.policy.namespace in crowded
    }

    def is_crowded(policy: PolicyRef) -> bool:
        return policy.namespace in crowded or policy in screen.too_many

    fallen = {duty: duty.fallen_back(_NO_ROOM) for duty in detail.dropped}
    fallen |= {duty: duty.opened() for policy in screen.edited for duty in screen.duties.get(policy, ())}
    screened: list[Hook] = []
    by_path: dict[int, list[Duty]] = {}  # The webhooks of one path share their list of policies.
    for hook in hooks:
        own = 0 if hook.shared else len(hook.policies[0].webhook.match_conditions)
        most = _MOST_CONDITIONS - len(plan.settings.match_conditions) - own
        if most <= 0:
            unscreened |= {policy.ref: NO_CONDITIONS for policy in hook.policies}
        if id(hook.policies) not in by_path:
            duties = (
                fallen.get(duty, duty) for policy in hook.policies for duty in screen.duties[policy.ref]
            )
            by_path[id(hook.policies)] = merged(duties, is_crowded)
        screener = HookScreener(plan.needs.coverage, hook, most, detail.regions, crowded)
        screened += screener.hooks(by_path[id(hook.policies)])
        unscreened = screener.unscreened | unscreened
    return screened, unscreened
