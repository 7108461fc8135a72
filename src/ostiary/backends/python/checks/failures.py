"""Words and explains a pattern or a denial, once its code has found that a subject does not pass."""

from collections.abc import Sequence

from ostiary.backends.python.expressions.comparisons import comparison_clues, denial_text
from ostiary.backends.python.expressions.templates import message_text
from ostiary.ir.judgements import Deny, Matches
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.values import brief
from ostiary.lang.pattern.matcher import Mismatch, mismatch
from ostiary.lang.program import Clue
from ostiary.lang.scope import Scope
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json


def failure_of(check: Matches | Deny, scope: Scope, subject: Json) -> Finding:
    if isinstance(check, Deny):
        return Finding(Status.FAIL, denial_text(check, scope))
    failed = [
        (at, each) for at, each in enumerate(_mismatches(check, scope, subject)) if each and not each.skip
    ]
    causes = " ".join(
        f"{check.label}{f'[{at}]' if check.numbered else ''} failed at path {each.path}"
        for at, each in failed
    )
    text = message_text(check.message, scope)
    sentence = text and text + ("" if text.endswith(".") else ".") + " "
    return Finding(Status.FAIL, f"validation error: {sentence}{causes}", failed[0][1].path)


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


def _mismatches(check: Matches, scope: Scope, subject: Json) -> list[Mismatch | None]:
    values = [interpret(slot.tree, scope) for slot in check.slots]
    return [mismatch(pattern, subject, values) for pattern in check.alternatives]
