"""The CEL of a classic rule, as a CEL policy must have it."""

from ostiary.backends.cel.expressions.request import HAS_NO_OBJECT, HAS_NO_OLD_OBJECT
from ostiary.backends.cel.text.code import Code, Precedence, negate
from ostiary.backends.cel.text.syntax import is_name, parsed
from ostiary.ir.effects import Validate
from ostiary.ir.expressions import Cel
from ostiary.ir.inputs import AnnotationText
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.validations import Holds
from ostiary.lang.cel import tree
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.specs import filled

_IS_ABSENT = {"object": HAS_NO_OBJECT, "oldObject": HAS_NO_OLD_OBJECT}


def copied_conditions(policy: Policy, rule: Rule) -> list[JsonObject]:
    """The rule's own, and then all of the webhook's, of which the rule may test only some."""
    own = [
        (each.name, each.test.source)
        for each in rule.conditions
        if isinstance(each.test, Cel) and not each.webhook_only
    ]
    return [
        {"name": name, "expression": _by_operation(source)}
        for name, source in (*own, *policy.webhook.match_conditions)
    ]


def copied_variables(rule: Rule) -> list[JsonObject]:
    return [
        {"name": each.name.removeprefix("variables."), "expression": _by_operation(each.value.source)}
        for each in rule.bindings
        if isinstance(each.value, Cel)
    ]


def copied_annotations(rule: Rule) -> list[JsonObject]:
    return [
        {"key": each.name, "valueExpression": _by_operation(each.value.value.source)}
        for each in rule.audit_annotations
        if isinstance(each.value, AnnotationText)
    ]


def copied_validations(rule: Rule, validate: Validate) -> list[JsonObject]:
    """Without the checks that repeat a precondition in order to report its error."""
    conditions = [each.test for each in rule.conditions]
    return [
        _validation(each)
        for each in validate.checks
        if isinstance(each, Holds) and each.test not in conditions
    ]


def _validation(check: Holds) -> JsonObject:
    """The message and the reason that a classic rule has by default are left to the new kind's defaults."""
    is_default = check.message == f"failed expression: {check.test.source.strip()}"
    return filled(
        {
            "expression": _by_operation(check.test.source),
            "message": "" if is_default else " ".join(check.message.split()),
            "messageExpression": check.computed_message and _by_operation(check.computed_message.source),
            "reason": "" if check.reason == "Invalid" else check.reason,
        }
    )


def _by_operation(source: str) -> str:
    """Test the operation wherever an object is compared with null."""
    tests = [(node, test) for node in tree.walk(parsed(source)) if (test := _null_test(node, source))]
    for node, test in reversed(tests):
        source = source[: node.start] + test.at(Precedence.RELATION) + source[node.end :]
    return source


def _null_test(node: tree.Node, source: str) -> Code | None:
    if not (isinstance(node, tree.Operation) and node.operator in ("==", "!=")):
        return None
    written = source[node.start : node.end]
    is_whole = written.count("(") == written.count(")")  # A span leaves out its operands' outer parentheses.
    if is_whole and any(isinstance(each, tree.Literal) and each.value is None for each in node.operands):
        for name, absent in _IS_ABSENT.items():
            if any(is_name(each, name) for each in node.operands):
                return absent if node.operator == "==" else negate(absent)
    return None
