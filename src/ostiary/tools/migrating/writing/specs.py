"""The fields that the CEL kinds have in common."""

from collections.abc import Iterator

from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.text.code import TRUE, Code
from ostiary.backends.cel.text.layout import lay_out
from ostiary.backends.cel.text.syntax import parsed, typed_as_bool
from ostiary.lang.cel import tree
from ostiary.model.values import Json, JsonObject

EXPRESSION_KEYS = ("expression", "messageExpression", "valueExpression")


def nodes_below(part: Json) -> Iterator[tree.Node]:
    """The nodes of every expression in a part of a new policy."""
    if isinstance(part, list):
        for item in part:
            yield from nodes_below(item)
    elif isinstance(part, dict):
        for key, item in part.items():
            if key in EXPRESSION_KEYS:
                yield from tree.walk(parsed(item))
            elif key != "matchLabels":
                yield from nodes_below(item)


def named_conditions(tests: dict[str, Code]) -> list[JsonObject]:
    return [
        {"name": name, "expression": lay_out(typed_as_bool(test).text)}
        for name, test in tests.items()
        if test is not TRUE
    ]


def variables_of(printer: Printer) -> list[JsonObject]:
    return [
        {"name": name, "expression": lay_out(code.text)} for name, code in (printer.variables or {}).items()
    ]


def without_autogen(constraints: JsonObject) -> JsonObject:
    """Left to itself, a CEL policy about Pods covers their controllers, which have policies of their own."""
    only_pods = [rule["resources"] for rule in constraints["resourceRules"]] == [["pods"]]
    return {"autogen": {"podControllers": {"controllers": []}}} if only_pods else {}


def switches(**enabled: bool | None) -> JsonObject:
    return {name: {"enabled": value} for name, value in enabled.items() if value is not None}


def filled(spec: JsonObject) -> JsonObject:
    return {key: value for key, value in spec.items() if value}
