"""Divides the requests for one path among webhooks, so that each is sent once, and only where a policy reaches.

Requests are divided, not policies: every one of these webhooks runs all the path's policies, so a write
gets one call and one complete denial however the policies' selectors overlap.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from ostiary.cluster.webhooks import label_sets
from ostiary.cluster.webhooks.coverage import KindResolver, ResourceOperation, touches
from ostiary.cluster.webhooks.label_sets import ANY_LABELS, LabelSet
from ostiary.cluster.webhooks.reach import Reach, joined
from ostiary.model import wildcard

Demand: TypeAlias = Mapping[ResourceOperation, set[Reach]]

_MOST_PATTERNS = 200
_joined = lru_cache(maxsize=16)(joined)  # A Pod's controllers and operations have the same policies.


class WebhookFilter(NamedTuple):
    """What one webhook asks of a request, besides its rules."""

    namespaces: LabelSet = ANY_LABELS
    patterns: tuple[str, ...] = ()  # of namespace names
    objects: LabelSet = ANY_LABELS


def divide(
    coverage: KindResolver, demand: Demand, most: int, *, may_widen: bool = False
) -> list[tuple[WebhookFilter, set[ResourceOperation]]]:
    """Each resource gets at most `most` namespace selectors. The widest webhook comes first."""
    # A namespace selector lets every cluster-scoped request by, so those are divided on their own.
    apart: dict[tuple[str, bool], dict[ResourceOperation, set[Reach]]] = defaultdict(lambda: defaultdict(set))
    for cell, reaches in demand.items():
        scopes = coverage.scopes(cell)
        for namespaced in scopes:
            part = cell._replace(namespaced=frozenset({namespaced})) if len(scopes) > 1 else cell
            apart[cell.operation, namespaced][part] |= (
                reaches if namespaced else {Reach(objects=each.objects) for each in reaches}
            )
    webhooks: dict[WebhookFilter, set[ResourceOperation]] = defaultdict(set)
    for alike in apart.values():
        for reach, cells in _without_overlap(coverage, alike, most, may_widen):
            for labels in reach.namespaces:
                webhooks[WebhookFilter(labels, _wildcards(reach), reach.objects)].update(cells)

    def rank(webhook: tuple[WebhookFilter, set[ResourceOperation]]) -> tuple[bool, int, str]:
        (namespaces, patterns, objects), cells = webhook
        asked = [*label_sets.expressions(namespaces), *patterns, *label_sets.expressions(objects)]
        return all(cell.namespaced == {False} for cell in cells), len(asked), str(asked)

    return sorted(webhooks.items(), key=rank)


def _without_overlap(
    coverage: KindResolver, demand: Demand, most: int, may_widen: bool
) -> Iterator[tuple[Reach, list[ResourceOperation]]]:
    """Where a wildcard's webhook is sent a resource anyway, that resource's own webhook is not."""
    wild = [cell for cell in demand if cell.is_wildcard]
    by_resource: dict[tuple[str, str], list[ResourceOperation]] = defaultdict(list)
    for cell in demand.keys() - wild:
        by_resource[cell.group, cell.resource].append(cell)

    def reach_of(cells: list[ResourceOperation]) -> Reach:
        return _joined(frozenset().union(*(demand[cell] for cell in cells)), most)

    under = []
    for cells in by_resource.values():
        if any(touches(cells[0], other) for other in wild):
            under.append((reach_of(cells), cells))
        else:
            yield reach_of(cells), cells
    if not wild:
        return
    own = reach_of(wild)
    widest = joined([own, *(reach for reach, _ in under)], most)
    rests = [label_sets.remainder(list(reach.namespaces), own.namespaces, most) for reach, _ in under]
    beyond = [
        cell for _, cells in under for cell in cells if not any(coverage.covers(each, cell) for each in wild)
    ]
    # A write that is timed against a change of its namespace's labels would be in neither webhook.
    if None in rests or (may_widen and any(rests) and any(map(label_sets.can_change, own.namespaces))):
        yield widest, wild + beyond
        return
    yield widest._replace(namespaces=own.namespaces), wild + beyond
    for (reach, cells), rest in zip(under, rests, strict=True):
        yield reach._replace(namespaces=tuple(rest or ())), cells


def _wildcards(reach: Reach) -> tuple[str, ...]:
    """The patterns, where they say more than the selectors do."""
    patterns = reach.patterns or ()
    useful = len(patterns) <= _MOST_PATTERNS and any(map(wildcard.has_wildcard, patterns))
    return tuple(sorted(patterns)) if useful and "*" not in patterns else ()
