"""Words and explains a pattern or a denial, once its code has found that a subject does not pass."""

from collections.abc import Iterator, Sequence

from ostiary.backends.python.expressions.comparisons import comparison_clues, deciding, denial_text
from ostiary.backends.python.expressions.templates import message_text
from ostiary.ir.comparisons import Compare
from ostiary.ir.judgements import Deny, Matches
from ostiary.lang.comparisons import SET_OPERATORS
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.culprits import places_read
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.values import brief
from ostiary.lang.pattern.matcher import Mismatch, mismatch
from ostiary.lang.program import Clue
from ostiary.lang.scope import Scope
from ostiary.model.places import Place
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json

_MAX_TESTED = 100


def failure_of(check: Matches | Deny, scope: Scope, subject: Json) -> Finding:
    if isinstance(check, Deny):
        return Finding(Status.FAIL, denial_text(check, scope))
    path, causes = "", []
    for at, each in enumerate(_mismatches(check, scope, subject)):
        if each and not each.skip:
            path = path or each.path
            causes.append(f"{check.label}{f'[{at}]' if check.numbered else ''} failed at path {each.path}")
    text = message_text(check.message, scope)
    sentence = text and text + ("" if text.endswith(".") else ".") + " "
    return Finding(Status.FAIL, f"validation error: {sentence}{' '.join(causes)}", path)


def has_fixed_words(check: Matches | Deny) -> bool:
    """A pattern's failure names a path, and a condition's message is given only if it decided."""
    return (
        isinstance(check, Deny)
        and (check.message is None or isinstance(check.message.tree, tree.Literal))
        and not any(each.message for each in check.conditions.any + check.conditions.all)
    )


def skip_of(check: Matches, scope: Scope, subject: Json) -> Finding:
    reasons = ["; ".join(each.reasons) for each in _mismatches(check, scope, subject) if each]
    numbered = (f"{check.label}[{at}] skipped: {reason}" for at, reason in enumerate(reasons))
    return Finding(Status.SKIP, " ".join(numbered if check.numbered else reasons))


def clues_of(check: Matches | Deny, scope: Scope, subject: Json) -> Sequence[Clue]:
    if isinstance(check, Deny):
        return comparison_clues(check.conditions, scope) or [Clue("deny", "has no conditions")]
    clues = []
    for at, found in enumerate(_mismatches(check, scope, subject)):
        name = f"anyPattern[{at}]" if check.numbered else "pattern"
        if found is None:
            return [Clue(name, "matches")]
        verb = "applies only if it is" if found.skip else "must be"
        clues.append(Clue(f"{name} at {found.path} {verb} {found.wanted}", brief(found.seen)))
    return clues


def places_of(check: Matches | Deny, scope: Scope, subject: Json) -> Iterator[Place]:
    if isinstance(check, Deny):
        for condition in deciding(check.conditions, scope):
            yield from _compared_places(condition, scope)
    else:
        failed = (each for each in _mismatches(check, scope, subject) if each and not each.skip)
        yield from (Place(subject, each.keys_in(subject)) for each in failed)


def _compared_places(condition: Compare, scope: Scope) -> Iterator[Place]:
    """Of a list that is tested item by item, the items for which the condition holds."""
    if condition.operator in SET_OPERATORS:
        key, value = (interpret(side, scope) for side in condition.operands)
        holds = SET_OPERATORS[condition.operator].test_for(value, condition.wild)
        items = key[:_MAX_TESTED] if isinstance(key, list) else ()
        yield from (Place(key, (at,)) for at, item in enumerate(items) if holds([item]))
    for side in (condition.key, condition.value):
        yield from places_read(side.tree, scope)


def _mismatches(check: Matches, scope: Scope, subject: Json) -> list[Mismatch | None]:
    values = [interpret(slot.tree, scope) for slot in check.slots]
    return [mismatch(pattern, subject, values) for pattern in check.alternatives]
