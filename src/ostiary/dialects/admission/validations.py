"""Validations with their messages and reasons, and the actions that a failure takes."""

from ostiary.dialects.admission.expressions import read_expression
from ostiary.documents.fields import Field
from ostiary.ir.validations import Holds
from ostiary.lang.cel.environment import Environment
from ostiary.model.result import Action

_REASONS = ("Unauthorized", "Forbidden", "Invalid", "RequestEntityTooLarge")
_ACTIONS = {"Deny": Action.DENY, "Warn": Action.WARN, "Audit": Action.AUDIT}


def read_validations(field: Field, environment: Environment, *, kubernetes: bool = True) -> tuple[Holds, ...]:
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


def _read_validation(item: Field, index: int, environment: Environment, kubernetes: bool) -> Holds:
    item.only("expression", "message", "messageExpression", "reason")
    test = read_expression(item["expression"], environment, "bool", quoted=kubernetes)
    reason = item["reason"].choice(_REASONS, "Invalid" if kubernetes else "")
    if kubernetes:
        message = item["message"].text().strip() or f"failed expression: {test.source.strip()}"
    else:
        message = item["message"].text() or f"CEL expression validation failed at index {index}"
    wording = None
    if item["messageExpression"].text():
        wording = read_expression(item["messageExpression"], environment, "string")
    return Holds(test, message, wording, one_line=kubernetes, reason=reason, origin=item.origin)
