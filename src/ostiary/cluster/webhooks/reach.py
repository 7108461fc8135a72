"""As much of a Match as a webhook's selectors can say. It may be wider than the Match, never narrower."""

import re
from collections.abc import Collection
from itertools import product
from typing import NamedTuple

from ostiary.cluster.webhooks import label_sets
from ostiary.cluster.webhooks.label_sets import ANY_LABELS, LabelSet
from ostiary.ir.match import AllOf, AnyOf, Labels, Match, NamespaceLabels, Namespaces, NewOrOld, Not, Scoped
from ostiary.model.selectors import Selector

MOST_SELECTORS = 8

_NAME_PATTERN = re.compile(r"[-a-z0-9*?]{1,63}")


class Reach(NamedTuple):
    """All three must hold. `namespaces` and `patterns` are about namespaced requests only."""

    namespaces: tuple[LabelSet, ...] = (ANY_LABELS,)
    patterns: frozenset[str] | None = None  # of namespace names, which selectors cannot match by wildcard
    objects: LabelSet = ANY_LABELS


def reach_of(match: Match) -> Reach:
    return Reach(tuple(_namespaces(match, negated=False)), _patterns(match), _objects(match))


def in_namespaces(names: frozenset[str], objects: LabelSet) -> Reach:
    return Reach((label_sets.of_names(names),), names, objects)


def joined(reaches: Collection[Reach], most: int) -> Reach:
    """With at most this many namespace selectors, which do not overlap."""
    return Reach(
        tuple(label_sets.union((each for reach in reaches for each in reach.namespaces), most)),
        _all_patterns([reach.patterns for reach in reaches]),
        label_sets.hull(reach.objects for reach in reaches),
    )


def _namespaces(match: Match, negated: bool) -> list[LabelSet]:
    match match:
        case Not(part):
            return _namespaces(part, not negated)
        case NewOrOld(part):
            return _namespaces(part, negated)
        case AllOf(parts) | AnyOf(parts):
            each = [_namespaces(part, negated) for part in parts]
            if isinstance(match, AllOf) != negated:
                return _overlaps(each)
            return label_sets.union((labels for found in each for labels in found), MOST_SELECTORS)
        case Scoped(namespaced):
            return [ANY_LABELS] if namespaced != negated else []
        case Namespaces(patterns):
            names = [each for each in patterns if label_sets.is_label_value(each)]
            if names and (negated or len(names) == len(patterns)):
                return [label_sets.of_names(names, but=negated)]
        case NamespaceLabels(selector):
            return _selected(selector, negated)
    return [ANY_LABELS]


def _selected(selector: Selector, negated: bool) -> list[LabelSet]:
    each = [label_sets.of_requirement(requirement) for requirement in selector.requirements]
    inside = _overlaps([[labels] for labels in each if labels is not None])
    if not negated:
        return inside
    outside = None if None in each else label_sets.remainder([ANY_LABELS], inside, MOST_SELECTORS)
    return [ANY_LABELS] if outside is None else outside


def _overlaps(unions: list[list[LabelSet]]) -> list[LabelSet]:
    found = [ANY_LABELS]
    for other in unions:
        pairs = (label_sets.overlap(left, right) for left, right in product(found, other))
        found = label_sets.union((each for each in pairs if each is not None), MOST_SELECTORS)
    return found


def _patterns(match: Match) -> frozenset[str] | None:
    match match:
        case Namespaces(patterns) if all(map(_NAME_PATTERN.fullmatch, patterns)):
            return frozenset(patterns)
        case Scoped(False):
            return frozenset()
        case NewOrOld(part):
            return _patterns(part)
        case AllOf(parts):
            return min((each for each in map(_patterns, parts) if each is not None), key=len, default=None)
        case AnyOf(parts):
            return _all_patterns([_patterns(part) for part in parts])
    return None


def _all_patterns(each: list[frozenset[str] | None]) -> frozenset[str] | None:
    return None if None in each else frozenset(pattern for found in each for pattern in found or ())


def _objects(match: Match) -> LabelSet:
    match match:
        case Labels(selector):
            return next(iter(_selected(selector, negated=False)), ANY_LABELS)
        case NewOrOld(part):
            return _objects(part)
        case AllOf(parts):  # Not their overlap: the old object may satisfy one, and the new another.
            return max(map(_objects, parts), key=len, default=ANY_LABELS)
        case AnyOf(parts) if parts:
            return label_sets.hull(map(_objects, parts))
    return ANY_LABELS
