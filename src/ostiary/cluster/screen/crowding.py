"""Picks the policies that are too many to screen, and merges the duties that put nothing in a screen.

Every change writes the whole configuration, which the API server then compiles anew. So leaving rules out is
what keeps a change quick among thousands of policies.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from ostiary.cluster.screen.duties import Duty
from ostiary.cluster.webhooks import label_sets
from ostiary.cluster.webhooks.conversions import TargetVersion
from ostiary.cluster.webhooks.coverage import ResourceOperation
from ostiary.cluster.webhooks.label_sets import LabelSet
from ostiary.cluster.webhooks.needs import Want
from ostiary.cluster.webhooks.reach import Reach
from ostiary.model.result import PolicyRef

LEAST_WEIGHT = 1000  # Each rule is joined again at every change, however small it is.


def weights_of(duties: Iterable[Duty]) -> Counter[PolicyRef]:
    weights: Counter[PolicyRef] = Counter()
    for duty in duties:
        weights[duty.policy] += max(duty.weight, LEAST_WEIGHT)
    return weights


def crowded_tenants(by_policy: Mapping[PolicyRef, int], room: int) -> set[str]:
    """The tenants that do not fit. Those that ask least come first, so that no one can crowd the others out."""
    weights: Counter[str] = Counter()
    for policy, weight in by_policy.items():
        if policy.namespace:
            weights[policy.namespace] += weight
    crowded = set()
    for namespace in sorted(weights, key=lambda each: (weights[each], each)):
        room -= weights[namespace]
        if room < 0:
            crowded.add(namespace)
    return crowded


def crowded_policies(duties: Iterable[Duty], weights: Mapping[PolicyRef, int], room: int) -> set[PolicyRef]:
    """One rule that is left out takes the screen from its resource. So those whose policies ask least come first."""
    by_resource: defaultdict[tuple[str, str], set[PolicyRef]] = defaultdict(set)
    for wants, owners in _by_wants(
        (duty.enforced, duty.policy) for duty in duties if not duty.policy.namespace
    ):
        for resource in {(want.cell.group, want.cell.resource) for want in wants}:
            by_resource[resource] |= owners

    def weight_of(policies: Iterable[PolicyRef]) -> int:
        return sum(map(weights.__getitem__, policies))

    screened: set[PolicyRef] = set()
    for _, policies in sorted(by_resource.items(), key=lambda pair: (weight_of(pair[1]), pair[0])):
        if (more := weight_of(policies - screened)) <= room:
            screened, room = screened | policies, room - more
    return set().union(*by_resource.values()) - screened


def merged(duties: Iterable[Duty], is_crowded: Callable[[PolicyRef], bool]) -> list[Duty]:
    """The same requests, with one duty for all that are observed, and two for all that are crowded out."""
    kept: list[Duty] = []
    observed: list[Duty] = []
    crowded: dict[bool, list[Duty]] = defaultdict(list)  # by whether they are tenants'
    for duty in duties:
        if duty.observed:
            observed.append(duty)
        if duty.enforced and is_crowded(duty.policy):
            crowded[bool(duty.policy.namespace)].append(duty)
        elif duty.enforced:
            kept.append(replace(duty, observed=[]) if duty.observed else duty)
    for alike in crowded.values():
        wants = _joined((duty.enforced, duty.policy) for duty in alike)
        stands_for = frozenset(duty.policy.namespace for duty in alike)
        kept.append(replace(alike[0], validated=wants, observed=[], stands_for=stands_for).opened())
    if observed:
        wants = _joined((duty.observed, duty.policy) for duty in observed)
        kept.append(replace(observed[0], enforced=[], observed=wants, stands_for=frozenset()))
    return kept


def _joined(owned: Iterable[tuple[list[Want], PolicyRef]]) -> list[Want]:
    """One want for each cell. A tenant's are for its own namespace."""
    namespaces: defaultdict[tuple[TargetVersion | None, ResourceOperation], set[LabelSet]] = defaultdict(set)
    for wants, owners in _by_wants(owned):
        homes = {owner.namespace for owner in owners}
        tenants = [label_sets.of_names(homes - {""})] if any(homes) else []
        for destination, cell, reach in wants:
            namespaces[destination, cell].update(tenants, reach.namespaces if "" in homes else ())
    return [Want(*key, Reach(tuple(label_sets.with_values_joined(sets)))) for key, sets in namespaces.items()]


def _by_wants(owned: Iterable[tuple[list[Want], PolicyRef]]) -> Iterable[tuple[list[Want], set[PolicyRef]]]:
    """Rules that have one match share one list of wants."""
    found: dict[int, tuple[list[Want], set[PolicyRef]]] = {}
    for wants, owner in owned:
        if id(wants) not in found:
            found[id(wants)] = wants, set()
        found[id(wants)][1].add(owner)
    return found.values()
