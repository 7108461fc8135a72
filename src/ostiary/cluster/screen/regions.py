"""A match condition cannot read a namespace's labels, so namespaces are divided among webhooks by them."""

from collections.abc import Iterable, Iterator

from ostiary.cluster.webhooks import label_sets
from ostiary.cluster.webhooks.label_sets import ANY_LABELS, LabelSet
from ostiary.ir.match import AllOf, AnyOf, Match, NamespaceLabels, NewOrOld, Not
from ostiary.ir.routing import NAME_LABEL
from ostiary.model.selectors import Selector


def selectors_in(match: Match) -> Iterator[LabelSet]:
    """What a match asks of a namespace's labels, other than its name, which a condition can test."""
    match match:
        case AllOf(parts) | AnyOf(parts):
            for part in parts:
                yield from selectors_in(part)
        case Not(part) | NewOrOld(part):
            yield from selectors_in(part)
        case NamespaceLabels(selector):
            labels: LabelSet | None = ANY_LABELS
            for requirement in selector.requirements:
                if requirement.key != NAME_LABEL and labels is not None:
                    labels = label_sets.overlap(labels, label_sets.of_requirement(requirement) or ANY_LABELS)
            if labels:
                yield labels


def divided(
    whole: LabelSet, selectors: Iterable[LabelSet], most: int
) -> tuple[list[LabelSet], set[LabelSet]]:
    """Regions that do not overlap, each inside or outside every selector; and those that would make too many."""
    regions, left = [whole], set()
    for selector in selectors:
        finer = [
            piece
            for region in regions
            for piece in (*label_sets.without(region, selector), label_sets.overlap(region, selector))
            if piece is not None
        ]
        if len(finer) <= most:
            regions = finer
        else:
            left.add(selector)
    return regions, left


def divides(region: LabelSet, selector: LabelSet) -> bool:
    return label_sets.overlap(region, selector) is not None and any(label_sets.without(region, selector))


def settles(region: LabelSet, selector: Selector) -> bool | None:
    """Whether a selector takes every namespace of a region, or none; None if that varies."""
    each = list(map(label_sets.of_requirement, selector.requirements))
    if any(labels is not None and label_sets.overlap(region, labels) is None for labels in each):
        return False
    inside = all(labels is not None and not list(label_sets.without(region, labels)) for labels in each)
    return True if inside else None
