"""A check's message, as that of a validation."""

import re

from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.text.layout import lay_out
from ostiary.backends.cel.text.syntax import typed_as_string
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.expressions import JmesPath
from ostiary.ir.judgements import Deny, ForEach, Judgement
from ostiary.lang.jmespath import tree
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.releases import OLDEST_KYVERNO, too_new

_AS_WRITTEN = "the message keeps its variables as written"


def message_of(printer: Printer, rule: str, check: Judgement) -> JsonObject:
    """`message` shows the variables as they were written, for when `messageExpression` is an error."""
    parts = _on_one_line(_parts(_written(check)))
    text = "".join(
        f"{{{{ {each.source} }}}}" if isinstance(each, tree.Variable) else _words(each) for each in parts
    )
    if not text:
        return {"message": _of_conditions(check) or f"rule {rule} failed"}
    try:
        worded = printer.value(tree.Text(parts))
    except Unprintable as error:
        printer.found.notes[f"{_AS_WRITTEN}: {error.problem}"] = False
        return {"message": text}
    if worded.is_constant:
        return {"message": worded.constant}
    message = {"message": text, "messageExpression": lay_out(typed_as_string(worded.code).text)}
    if lacking := next(too_new("ValidatingPolicy", message), None):
        printer.found.notes[f"{_AS_WRITTEN}: Kyverno {OLDEST_KYVERNO} has no {lacking}"] = False
        return {"message": text}
    return message


def _written(check: Judgement) -> JmesPath | None:
    """The checks in a rule's loops all have the rule's message."""
    return _written(check.loops[0].body) if isinstance(check, ForEach) else check.message


def _parts(message: JmesPath | None) -> tuple[tree.Node, ...]:
    if message is None:
        return ()
    return message.tree.parts if isinstance(message.tree, tree.Text) else (message.tree,)


def _words(part: tree.Node) -> str:
    return part.value if isinstance(part, tree.Literal) else ""


def _on_one_line(parts: tuple[tree.Node, ...]) -> tuple[tree.Node, ...]:
    kept = []
    for at, part in enumerate(parts):
        text = re.sub(r"\s+", " ", _words(part))
        text = text.lstrip() if at == 0 else text
        text = text.rstrip() if at == len(parts) - 1 else text
        if text or not isinstance(part, tree.Literal):
            kept.append(tree.Literal(text) if text else part)
    return tuple(kept)


def _of_conditions(check: Judgement) -> str:
    conditions = check.conditions.any + check.conditions.all if isinstance(check, Deny) else ()
    return " ".join(
        word for each in conditions for part in _parts(each.message) for word in _words(part).split()
    )
