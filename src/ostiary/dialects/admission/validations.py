"""Validations with their messages and reasons, and the actions that a failure takes."""

from collections.abc import Sequence

from ostiary.backends.python.compiled import CompiledCheck as Check
from ostiary.dialects.admission.expressions import quoting_errors, read_expression
from ostiary.documents.fields import Field
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.values import type_name
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.result import Action, Finding, Status
from ostiary.model.values import Json

_REASONS = ("Unauthorized", "Forbidden", "Invalid", "RequestEntityTooLarge")
_ACTIONS = {"Deny": Action.DENY, "Warn": Action.WARN, "Audit": Action.AUDIT}
_MAX_MESSAGE_LENGTH = 5 * 1024


def read_validations(field: Field, environment: Environment, *, kubernetes: bool = True) -> tuple[Check, ...]:
    """Word failures and errors as Kubernetes' validator does, or else as a ValidatingPolicy's are."""
    return tuple(_read_validation(item, index, environment, kubernetes) for index, item in enumerate(field))


def read_actions(field: Field) -> Action:
    """Read validationActions. None means Deny."""
    actions = Action.NONE
    for item in field:
        actions |= _ACTIONS[item.required().choice(_ACTIONS)]
    return actions or Action.DENY


def fails_closed(spec: Field) -> bool:
    return spec["failurePolicy"].choice(("Fail", "Ignore"), "Fail") == "Fail"


def _read_validation(item: Field, index: int, environment: Environment, kubernetes: bool) -> Check:
    item.only("expression", "message", "messageExpression", "reason")
    test = read_expression(item["expression"], environment, "bool")
    reason = item["reason"].choice(_REASONS, "Invalid" if kubernetes else "")
    if kubernetes:
        message = item["message"].text().strip() or f"failed expression: {test.source.strip()}"
    else:
        message = item["message"].text() or f"CEL expression validation failed at index {index}"
    wording = None
    if item["messageExpression"].text():
        wording = read_expression(item["messageExpression"], environment, "string")

    def report(scope: Scope, value: Json) -> Sequence[Finding]:
        if value is not False:
            raise EvalError(f"a validation must give a bool, not {type_name(value)}")
        worded = "" if wording is None else _word(wording, scope, kubernetes)
        return (Finding(Status.FAIL, worded or message, reason=reason),)

    return Check(quoting_errors(test) if kubernetes else test, report, item.origin)


def _word(wording: Program, scope: Scope, one_line: bool) -> str:
    """Run a messageExpression. One that gives no usable text must not turn a failure into an error."""
    try:
        text = wording.run(scope)
    except EvalError:
        return ""
    if not isinstance(text, str) or not text.strip():
        return ""
    if not one_line:
        return text
    text = text.strip()
    return "" if "\n" in text or len(text) > _MAX_MESSAGE_LENGTH else text
