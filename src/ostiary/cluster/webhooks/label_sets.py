"""Label selectors as sets that can be joined and subtracted. A webhook takes one selector, so a union needs several."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ostiary.ir.routing import NAME_LABEL
from ostiary.model.selectors import Requirement
from ostiary.model.values import JsonObject

_ABSENT = "<absent>"  # stands for a missing label, and is no valid value
_MOST_UNITED = 100  # Each selector is compared with all before it, so of more only the hull is taken.
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_WORD}")
_VALUE = re.compile(f"(?:{_WORD})?")


class LabelValues(NamedTuple):
    """What one label may be: one of `listed`, or with `but` anything else."""

    but: bool
    listed: frozenset[str]

    def opposite(self) -> "LabelValues":
        return LabelValues(not self.but, self.listed)

    def both(self, other: "LabelValues") -> "LabelValues":
        if self.but:
            return LabelValues(
                other.but, other.listed | self.listed if other.but else other.listed - self.listed
            )
        return LabelValues(False, self.listed - other.listed if other.but else self.listed & other.listed)

    def either(self, other: "LabelValues") -> "LabelValues":
        return self.opposite().both(other.opposite()).opposite()

    def written(self) -> "list[LabelValues]":
        """In parts that a selector can say: it has no words for "absent, or one of these"."""
        if self.but or _ABSENT not in self.listed or len(self.listed) == 1:
            return [self]
        return [LabelValues(False, frozenset({_ABSENT})), LabelValues(False, self.listed - {_ABSENT})]


# One selector, sorted by key.
LabelSet: TypeAlias = tuple[tuple[str, LabelValues], ...]

ANY_LABELS: LabelSet = ()
_ANY, _NONE = LabelValues(True, frozenset()), LabelValues(False, frozenset())


def is_label_value(text: str) -> bool:
    return _VALUE.fullmatch(text) is not None


def of_names(names: Iterable[str], *, but: bool = False) -> LabelSet:
    return _made({NAME_LABEL: LabelValues(but, frozenset(names))})


def of_requirement(requirement: Requirement) -> LabelSet | None:
    """None for one with wildcards, or one that would make the API server refuse every webhook."""
    if not (_KEY.fullmatch(requirement.key) and all(map(is_label_value, requirement.values))):
        return None
    if requirement.operator in ("In", "NotIn"):
        return (
            (requirement.key, LabelValues(requirement.operator == "NotIn", frozenset(requirement.values))),
        )
    if requirement.operator in ("Exists", "DoesNotExist"):
        return ((requirement.key, LabelValues(requirement.operator == "Exists", frozenset({_ABSENT}))),)
    return None


def can_change(labels: LabelSet) -> bool:
    """Whether a namespace can enter or leave it: all its labels but its name can be edited."""
    return any(key != NAME_LABEL for key, _ in labels)


def expressions(labels: LabelSet) -> list[JsonObject]:
    """As a selector's matchExpressions."""
    found: list[JsonObject] = []
    for key, (but, listed) in labels:
        if _ABSENT in listed:
            found.append({"key": key, "operator": "Exists" if but else "DoesNotExist"})
        if values := sorted(listed - {_ABSENT}):
            found.append({"key": key, "operator": "NotIn" if but else "In", "values": values})
    return found


def overlap(left: LabelSet, right: LabelSet) -> LabelSet | None:
    joined = dict(left)
    for key, values in right:
        joined[key] = joined.get(key, _ANY).both(values)
    return None if _NONE in joined.values() else _made(joined)


def hull(sets: Iterable[LabelSet]) -> LabelSet:
    """One selector for all that these select, and maybe more."""
    distinct = set(sets)
    by_key: defaultdict[str, list[LabelValues]] = defaultdict(list)
    for each in distinct:
        for key, values in each:
            by_key[key].append(values)
    common = {key: _any_of(found) for key, found in by_key.items() if len(found) == len(distinct)}
    return _made({key: values for key, values in common.items() if len(values.written()) == 1})


def without(whole: LabelSet, part: LabelSet) -> Iterator[LabelSet]:
    """What is left, in pieces that do not overlap."""
    if overlap(whole, part) is None:
        yield whole
        return
    for key, values in part:
        for outside in values.opposite().written():
            if (piece := overlap(whole, ((key, outside),))) is not None:
                yield piece
        whole = overlap(whole, ((key, values),)) or ANY_LABELS


def remainder(sets: list[LabelSet], taken: Iterable[LabelSet], most: int) -> list[LabelSet] | None:
    """None if it takes more than `most` pieces."""
    for part in taken:
        sets = [piece for each in sets for piece in without(each, part)]
        if len(sets) > most:
            return None
    return sets


def union(sets: Iterable[LabelSet], most: int) -> list[LabelSet]:
    """Selectors that do not overlap, for all that these select; their hull if that takes more than `most`."""
    ordered = with_values_joined(sets)
    if len(ordered) > _MOST_UNITED:
        return [hull(ordered)]
    pieces: list[LabelSet] = []
    for each in ordered:
        added = remainder([each], pieces, most)
        for piece in added or ():
            _add(piece, pieces)
        if added is None or len(pieces) > most:
            return [hull(ordered)]
    return pieces


def _add(piece: LabelSet, pieces: list[LabelSet]) -> None:
    """Join it to one that differs in a single label, where a selector can say the result."""
    for index, other in enumerate(pieces):
        ours, theirs = dict(piece), dict(other)
        differing = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        if len(differing) == 1:
            values = ours.get(differing[0], _ANY).either(theirs.get(differing[0], _ANY))
            if len(values.written()) == 1:
                del pieces[index]
                _add(_made(ours | {differing[0]: values}), pieces)
                return
    pieces.append(piece)


def _any_of(alternatives: list[LabelValues]) -> LabelValues:
    listed = LabelValues(False, frozenset().union(*(each.listed for each in alternatives if not each.but)))
    spared = [each.listed for each in alternatives if each.but]
    return listed.either(LabelValues(True, frozenset.intersection(*spared))) if spared else listed


def with_values_joined(sets: Iterable[LabelSet]) -> list[LabelSet]:
    """In a stable order, the widest first. Thousands that list values of one label become one, in one pass.

    Those that go by name alone come before all others, so that a union never divides them by a label.
    """
    values: defaultdict[str, set[str]] = defaultdict(set)
    others = set()
    for each in sets:
        key, (but, listed) = each[0] if len(each) == 1 else ("", _ANY)
        if but or _ABSENT in listed:
            others.add(each)
        else:
            values[key] |= listed
    names = values.pop(NAME_LABEL, None)
    others.update(((key, LabelValues(False, frozenset(listed))),) for key, listed in values.items())
    ordered = sorted(others, key=lambda each: (len(each), str(expressions(each))))
    return sorted([*ordered, of_names(names)] if names else ordered, key=can_change)


def _made(values: dict[str, LabelValues]) -> LabelSet:
    return tuple((key, values[key]) for key in sorted(values) if values[key] != _ANY)
