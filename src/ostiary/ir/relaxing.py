"""Tells whether one version of a policy stands in the way of no request that another lets by."""

from ostiary.ir.match import (
    AllOf,
    AnyOf,
    Labels,
    Match,
    Names,
    NamespaceLabels,
    Namespaces,
    NewOrOld,
    Not,
    Operations,
    Resources,
)
from ostiary.ir.summary import PolicySummary, RuleSummary
from ostiary.model import wildcard
from ostiary.model.result import Action

_MOST_STEPS = 200_000


def is_no_stricter(new: PolicySummary, old: PolicySummary) -> bool:
    """Compare rules, actions and matches; expressions are the caller's to compare. In doubt the answer is no."""
    if new.fail_closed > old.fail_closed or new.triggers.admission > old.triggers.admission:
        return False
    earlier: dict[str, list[RuleSummary]] = {}
    for rule in old.rules:
        earlier.setdefault(rule.name, []).append(rule)
    comparison = _Comparison()
    return all(
        any(
            rule.broken <= other.broken
            and (Action.DENY in rule.actions) <= (Action.DENY in other.actions)
            and comparison.implies(rule.match, other.match)
            for other in earlier.get(rule.name, ())
        )
        for rule in new.rules
    )


def is_within(narrow: Match, wide: Match) -> bool:
    """In doubt the answer is no."""
    return _Comparison().implies(narrow, wide)


class _Comparison:
    """Bounded, since it runs on the loop that answers reviews."""

    def __init__(self) -> None:
        self._steps = 0

    def implies(self, narrow: Match, wide: Match) -> bool:
        if narrow == wide:
            return True
        self._steps += 1
        if self._steps > _MOST_STEPS:
            return False
        if isinstance(wide, AllOf):
            return all(self.implies(narrow, part) for part in wide.parts)
        if isinstance(narrow, AnyOf):
            return all(self.implies(part, wide) for part in narrow.parts)
        if isinstance(wide, AnyOf) and any(self.implies(narrow, part) for part in wide.parts):
            return True
        match narrow, wide:
            case AllOf(parts), _:
                return any(self.implies(part, wide) for part in parts)
            case Not(excluded), Not(was_excluded):
                return self.implies(was_excluded, excluded)
            case NewOrOld(part), NewOrOld(wider):
                return self.implies(part, wider)
            case (Operations(few), Operations(many)) | (Namespaces(few), Namespaces(many)):
                return _among(few, many)
            case Names(few), Names(many):
                return _among(few, many)
            case Resources(groups, versions, resources), Resources() as all_of:
                pairs = (groups, all_of.groups), (versions, all_of.versions), (resources, all_of.resources)
                return all(_among(*pair) for pair in pairs)
            case (Labels(more), Labels(fewer)) | (NamespaceLabels(more), NamespaceLabels(fewer)):
                return set(more.requirements) >= set(fewer.requirements)
        return False


def _among(few: tuple[str, ...], many: tuple[str, ...]) -> bool:
    patterns = [each for each in many if wildcard.has_wildcard(each)]
    return all(any(wildcard.matches(pattern, each) for pattern in patterns) for each in set(few) - set(many))
