"""The three ways to judge one subject (pattern, anyPattern, deny): their code, wording and explanation."""

import ast
from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from ostiary.codegen.nodes import Block, held
from ostiary.dialects.classic.conditions import Conditions, read_conditions
from ostiary.dialects.classic.expressions import Message, read_template
from ostiary.dialects.classic.references import resolve_current
from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.emitter import Emitter
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.values import brief
from ostiary.lang.pattern.matcher import Mismatch, mismatch
from ostiary.lang.pattern.tree import Pattern, cut_slots, parse_pattern
from ostiary.lang.program import Clue
from ostiary.lang.scope import Scope
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json


class Patterns(Struct, frozen=True):
    """A subject passes if one of the alternatives matches, and is skipped if all of them skip."""

    alternatives: tuple[Pattern, ...]
    slots: tuple[tree.Node, ...]
    numbered: bool  # written as anyPattern

    def emit_slots(self, emitter: Emitter, out: Block) -> ast.expr:
        values = [emitter.value(slot, out) for slot in self.slots]
        filled = ast.Tuple(values, ast.Load())
        return held(emitter.module, filled, out) if values else filled

    def _mismatches(self, scope: Scope, subject: Json) -> list[Mismatch | None]:
        values = [interpret(slot, scope) for slot in self.slots]
        return [mismatch(pattern, subject, values) for pattern in self.alternatives]

    def failure(self, rule: str, message: Message, scope: Scope, subject: Json) -> Finding:
        failed = [
            (at, each) for at, each in enumerate(self._mismatches(scope, subject)) if each and not each.skip
        ]
        causes = " ".join(
            f"rule {rule}{f'[{at}]' if self.numbered else ''} failed at path {each.path}"
            for at, each in failed
        )
        text = message.text(scope)
        sentence = text and text + ("" if text.endswith(".") else ".") + " "
        return Finding(Status.FAIL, f"validation error: {sentence}{causes}", failed[0][1].path)

    def skip(self, rule: str, scope: Scope, subject: Json) -> Finding:
        reasons = ["; ".join(each.reasons) for each in self._mismatches(scope, subject) if each]
        numbered = (f"rule {rule}[{at}] skipped: {reason}" for at, reason in enumerate(reasons))
        return Finding(Status.SKIP, " ".join(numbered if self.numbered else reasons))

    def clues(self, scope: Scope, subject: Json) -> Sequence[Clue]:
        clues = []
        for at, found in enumerate(self._mismatches(scope, subject)):
            name = f"anyPattern[{at}]" if self.numbered else "pattern"
            if found is None:
                return [Clue(name, "matches")]
            verb = "applies only if it is" if found.skip else "must be"
            clues.append(Clue(f"{name} at {found.path} {verb} {found.wanted}", brief(found.seen)))
        return clues


class Denial(Struct, frozen=True):
    conditions: Conditions

    def failure(self, rule: str, message: Message, scope: Scope, subject: Json) -> Finding:
        worded = any(each.message for each in self.conditions.any + self.conditions.all)
        deciding = self.conditions.deciding(scope) if worded else ()
        text = "; ".join(
            filter(None, [message.text(scope), *(each.message.text(scope) for each in deciding)])
        )
        return Finding(Status.FAIL, text or f"validation error: rule {rule} failed")

    def clues(self, scope: Scope, subject: Json) -> Sequence[Clue]:
        return self.conditions.clues(scope) or [Clue("deny", "has no conditions")]


Judgement: TypeAlias = Patterns | Denial


def read_judgement(field: Field, form: str, subject: str) -> Judgement:
    """Read the field `form`. `subject` is the variable that holds what a pattern is about."""
    body = field[form]
    if form == "deny":
        return Denial(read_conditions(body.only("conditions")["conditions"]))
    slots: list[tree.Node] = []
    alternatives = []
    for written in body.required() if form == "anyPattern" else [body]:
        resolved = Field(written.document, written.path, resolve_current(written, subject))
        read_template(resolved)  # Reports a fault with its place.
        alternatives.append(parse_pattern(cut_slots(resolved.value, slots)))
    return Patterns(tuple(alternatives), tuple(slots), form == "anyPattern")
