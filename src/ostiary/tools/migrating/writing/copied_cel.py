"""The CEL of a classic rule, as a CEL policy must have it."""

from ostiary.backends.cel.text.code import Code, Precedence, among, negate
from ostiary.backends.cel.text.syntax import is_name, parsed
from ostiary.dialects.admission.expressions import EXPRESSION_KEYS
from ostiary.lang.cel import tree
from ostiary.model.values import Json

_OPERATION = Code("request.operation")
# Where a request has no such object, Kyverno gives a CEL policy an empty one in place of null.
IS_ABSENT = {"object": among(_OPERATION, ["DELETE"]), "oldObject": among(_OPERATION, ["CREATE", "CONNECT"])}


def carried_over(part: Json) -> list[Json]:
    """A list of validations, conditions, variables or annotations."""
    return [
        {
            key: _by_operation(value) if key in EXPRESSION_KEYS and value else value
            for key, value in item.items()
        }
        for item in part or ()
    ]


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
        for name, absent in IS_ABSENT.items():
            if any(is_name(each, name) for each in node.operands):
                return absent if node.operator == "==" else negate(absent)
    return None
