"""Decides which webhooks a set of policies gets, within what a configuration can hold."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ostiary.cluster.webhooks.conversions import TargetVersion
from ostiary.cluster.webhooks.coverage import KindResolver, ResourceOperation, touches
from ostiary.cluster.webhooks.grouping import WebhookFilter, divide
from ostiary.cluster.webhooks.needs import Need, Want
from ostiary.cluster.webhooks.reach import MOST_SELECTORS, Reach, in_namespaces
from ostiary.ir.call_roles import CallRole
from ostiary.ir.selection import Folding, Shared, Stage, is_folded, is_in_stage
from ostiary.ir.summary import PolicySummary

ROOM_BYTES = 1_400_000  # etcd takes 1.5 MiB
_SHARE_BYTES = 600_000  # Past this, shared webhooks lose detail, and policies' own are folded into them.
_MOST_OWN = 64  # The API server evaluates each one's conditions for every write that its rules match.
_MOST_SHARED = 100
_ANY_RESOURCE = ResourceOperation("*", "*", "*/*", "", frozenset({True}))


class Hook(NamedTuple):
    """One webhook: for the policies of a shared path, or for one policy with match conditions."""

    shared: Shared | None
    policies: list[PolicySummary]
    filter: WebhookFilter
    cells: set[ResourceOperation]
    destination: TargetVersion | None = None
    converts: bool = True  # whether the API server may convert requests to its rules' versions
    screen: tuple[str, ...] = ()  # the match conditions that the screen adds
    role: CallRole = CallRole()


class Layout(NamedTuple):
    hooks: list[Hook]
    left_out: list[PolicySummary]  # they need a webhook of their own, and there is no room for it


class _Detail(NamedTuple):
    """How closely the shared webhooks follow the policies."""

    selectors: int  # for a resource; with none, cluster-wide policies are sent every namespace's requests
    tenants_rules: bool = True  # if not, a tenant's namespace sends everything
    screened: bool = False  # so a webhook may be wider than its policies at no cost in an outage


_DETAILS = (_Detail(MOST_SELECTORS), _Detail(1), _Detail(0), _Detail(0, tenants_rules=False))


def lay_out(
    coverage: KindResolver,
    webhook: str,
    needs: list[Need],
    size_of: Callable[[Hook], int],
    *,
    basic: bool,
    reserved: int = 0,
    screened: bool = False,
) -> Layout:
    """With `basic`, only the paths that every release serves are used.

    Tenants' own webhooks leave `reserved` bytes free.
    """
    conditional = [need for need in needs if need.policy.webhook.match_conditions]
    classes = [[need for need in needs if need.policy.fail_closed == each] for each in (True, False)]
    parted = [_fold_where_sent(coverage, alike) for alike in classes]
    own = [need for _, _, rest in parted for need in rest]
    if len(own) > _MOST_OWN or _fitting(coverage, own, size_of, _SHARE_BYTES, basic)[1]:
        parted = [_fold_all(alike, Folding.OPTIONAL if basic else Folding.EVERY) for alike in classes]
        kept = {need.policy.ref for _, _, rest in parted for need in rest}
        own = [need for need in conditional if need.policy.ref in kept]
    for detail in (each._replace(screened=screened) for each in _DETAILS):
        shared = [
            hook
            for folding, folded, _ in parted
            for hook in _shared_hooks(coverage, webhook, folding, folded, detail, basic)
        ]
        few = len(shared) <= _MOST_SHARED or not detail.selectors
        if few and sum(map(size_of, shared)) <= _SHARE_BYTES:
            break
    room = ROOM_BYTES - sum(map(size_of, shared))
    own_hooks, left_out = _fitting(coverage, own, size_of, room, basic, reserved)
    hooks = sorted(shared + own_hooks, key=lambda hook: not hook.policies[0].fail_closed)
    return Layout(hooks, left_out)


def _fold_where_sent(coverage: KindResolver, needs: list[Need]) -> tuple[Folding, list[Need], list[Need]]:
    """The shared path judges, in one call, the conditional policies whose requests it is sent anyway.

    That works for all those that it can run at once, or for none. Returns the shared needs, and the others.
    """
    plain = [need for need in needs if is_folded(need.policy, Folding.NONE)]
    conditional = [need for need in needs if not is_folded(need.policy, Folding.NONE)]
    foldable = {
        cell for need in conditional if is_folded(need.policy, Folding.OPTIONAL) for cell in need.cells
    }
    sent = {cell for need in {id(need.wants): need for need in plain}.values() for cell in need.cells}
    covered = coverage.covered(foldable, sent) or set()
    shared, own = plain, []
    for need in conditional:
        if not is_folded(need.policy, Folding.OPTIONAL):
            own.append(need)
            continue
        if joining := [want for want in need.wants if want.destination or want.cell in covered]:
            shared.append(Need(need.policy, joining))
        if left := [want for want in need.wants if not (want.destination or want.cell in covered)]:
            own.append(Need(need.policy, left))
    return Folding.OPTIONAL if covered else Folding.NONE, shared, own


def _fold_all(needs: list[Need], folding: Folding) -> tuple[Folding, list[Need], list[Need]]:
    shared = [need for need in needs if is_folded(need.policy, folding)]
    return folding, shared, [need for need in needs if not is_folded(need.policy, folding)]


def _fitting(
    coverage: KindResolver,
    needs: list[Need],
    size_of: Callable[[Hook], int],
    room: int,
    basic: bool,
    reserved: int = 0,
) -> tuple[list[Hook], list[PolicySummary]]:
    """Policies' own webhooks, and the policies for which there is no room."""
    hooks, left_out = [], []
    for policy, wants in needs:
        # A policy that a shared path can run gets its converted requests there.
        converts = basic or not is_folded(policy, Folding.OPTIONAL)
        plain = [want._replace(reach=want.reach._replace(patterns=None)) for want in wants]
        demand = _demands([Need(policy, plain)]).get(None, {})
        own = [Hook(None, [policy], *each, converts=converts) for each in divide(coverage, demand, 1)]
        size = sum(map(size_of, own))
        if size <= room - (reserved if policy.ref.namespace else 0):
            hooks += own
            room -= size
        else:
            left_out.append(policy)
    return hooks, left_out


def _shared_hooks(
    coverage: KindResolver, webhook: str, folding: Folding, needs: list[Need], detail: _Detail, basic: bool
) -> Iterator[Hook]:
    if detail.selectors == 0:
        needs = [_coarse(need, detail.tenants_rules) for need in needs]
    for stage, staged in _stages(needs) if webhook == "mutate" and not basic else [(Stage.ALL, needs)]:
        policies = [need.policy for need in staged]
        demands = _demands(staged)
        for destination in sorted(demands, key=lambda each: each or ()):
            shared = Shared(policies[0].fail_closed, folding, stage)
            if destination and basic:
                continue
            if destination:
                folded = Folding.OPTIONAL if folding is Folding.NONE else folding
                shared = shared._replace(folding=folded, converted=destination.preferred)
            may_widen = detail.screened and destination is None
            for each in divide(coverage, demands[destination], detail.selectors or 1, may_widen=may_widen):
                yield Hook(shared, policies, *each, destination, basic or destination is not None)


def _stages(needs: list[Need]) -> Iterator[tuple[Stage, list[Need]]]:
    """A resource's mutations stay in one call, unless some of them must not be reinvoked."""
    once = {want.cell for need in needs if need.policy.webhook.once for want in need.wants}
    cells = {want.cell for need in needs if not need.policy.webhook.once for want in need.wants}
    parted = {
        cell
        for cell in cells
        if any(cell.operation == each.operation and touches(cell, each) for each in once)
    }
    # A wildcard would send the parted resources along with the others.
    if parted and any(cell.is_wildcard for cell in cells):
        parted = cells
    for stage in (Stage.AGAIN, Stage.BEFORE, Stage.ONCE, Stage.AFTER):
        wanted = once if stage is Stage.ONCE else cells - parted if stage is Stage.AGAIN else parted
        staged = [
            Need(need.policy, [want for want in need.wants if want.cell in wanted])
            for need in needs
            if is_in_stage(need.policy, stage)
        ]
        yield stage, [need for need in staged if need.wants]


def _coarse(need: Need, tenants_rules: bool) -> Need:
    wants = [want._replace(reach=Reach()) for want in need.wants]
    if need.policy.ref.namespace and not tenants_rules:
        wants = [
            want
            if want.destination
            else want._replace(cell=_ANY_RESOURCE._replace(operation=want.cell.operation))
            for want in wants
        ]
    return Need(need.policy, wants)


def _demands(needs: list[Need]) -> dict[TargetVersion | None, dict[ResourceOperation, set[Reach]]]:
    namespaces: dict[Want, set[str]] = defaultdict(set)
    alike: dict[int, list[Need]] = defaultdict(list)
    for need in needs:
        alike[id(need.wants)].append(need)
    for each in alike.values():
        homes = {need.policy.ref.namespace for need in each}
        for want in each[0].wants:
            namespaces[want] |= homes
    found: dict[TargetVersion | None, dict[ResourceOperation, set[Reach]]] = defaultdict(
        lambda: defaultdict(set)
    )
    for (destination, cell, reach), names in namespaces.items():
        if "" in names:
            found[destination][cell].add(reach)
        if tenants := frozenset(names - {""}):
            found[destination][cell].add(in_namespaces(tenants, reach.objects))
    return found
