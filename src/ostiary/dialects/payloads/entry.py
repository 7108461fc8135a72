"""Lowers a ValidatingPolicy of `json.kyverno.io`."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from ostiary.dialects.admission.metadata import read_annotations
from ostiary.dialects.assertion_trees import LANGUAGES, TreeReader
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.assertions import Assertion, Asserts
from ostiary.ir.bindings import Binding, Condition, Expression
from ostiary.ir.effects import Validate
from ostiary.ir.expressions import Constant, JmesPath
from ostiary.ir.match import EVERYTHING
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.community import scope_name
from ostiary.model.errors import InputError
from ostiary.model.result import Wording

_PAYLOAD = JmesPath(tree.Name("object"))
_RULE_FIELDS = ("name", "compiler", "context", "match", "exclude", "identifier", "feedback", "assert")
_VARIABLE = re.compile(r"(\{\{.*?\}\})")


def compile_unit(unit: Unit) -> Policy:
    root = Field.root(unit.document).only("apiVersion", "kind", "metadata", "spec")
    root["apiVersion"].choice([f"{unit.ref.group}/v1alpha1"])
    root["metadata"]["name"].required()
    spec = root["spec"].required().only("compiler", "rules")
    reader = _in_language_of(spec, TreeReader().binding("payload", "policy", "rule"))
    return Policy(
        unit.ref,
        tuple(_read_rule(root, rule, reader) for rule in spec["rules"].required()),
        Wording.RULES,
        triggers=Triggers(payload=True),
        annotations=read_annotations(unit.document),
        origin=root.origin,
    )


def salvage(_unit: Unit, _error: InputError, _compiles: bool) -> None:
    """It stands in the way of no request."""


def _read_rule(policy: Field, rule: Field, reader: TreeReader) -> Rule:
    reader = _in_language_of(rule.only(*_RULE_FIELDS), reader)
    given: dict[str, Expression] = {
        "payload": _PAYLOAD,
        "policy": Constant(policy.value),
        "rule": Constant(rule.value),
    }
    bindings = [Binding(scope_name(name), value) for name, value in given.items()]
    for entry in rule["context"]:
        name = entry.only("name", "variable", "compiler")["name"].required().text()
        bindings.append(Binding(scope_name(name), _read_value(entry, "variable", reader), entry.origin))
        reader = reader.binding(name)
    identifier = _read_identifier(rule["identifier"], reader)
    properties = [Binding("identifier", identifier, identifier.origin)] if identifier else []
    for entry in rule["feedback"]:
        name = entry.only("name", "value", "compiler")["name"].required().text()
        bindings.append(Binding(f"feedback.{name}", _read_feedback(entry, reader), entry.origin))
        properties.append(Binding(name, _as_text(tree.Name(f"feedback.{name}"), entry), entry.origin))
    check = replace(_read_assert(rule["assert"].required(), reader), message=identifier)
    return Rule(
        rule["name"].required().text(),
        EVERYTHING,
        Validate((check,), pass_message="success"),
        tuple(bindings),
        tuple(_read_conditions(rule, reader)),
        properties=tuple(properties),
        origin=rule.origin,
    )


def _in_language_of(field: Field, reader: TreeReader) -> TreeReader:
    return replace(reader, language=field["compiler"].choice(LANGUAGES, reader.language))


def _read_conditions(rule: Field, reader: TreeReader) -> Iterator[Condition]:
    for key in ("match", "exclude"):
        if block := rule[key]:
            inner = _in_language_of(_any_or_all(block), reader)
            any_of, all_of = (
                tuple(
                    Assertion(inner.tree(item), f"{key}.{group}[{at}]", origin=item.origin)
                    for at, item in enumerate(block[group])
                )
                for group in ("any", "all")
            )
            test = Asserts(_PAYLOAD, any_of, all_of, negated=key == "exclude", origin=block.origin)
            yield Condition(key, test, block.origin)


def _read_assert(block: Field, reader: TreeReader) -> Asserts:
    reader = _in_language_of(_any_or_all(block), reader)
    any_of, all_of = (
        tuple(_read_check(item, f"{group}[{at}].check", reader) for at, item in enumerate(block[group]))
        for group in ("any", "all")
    )
    return Asserts(_PAYLOAD, any_of, all_of, origin=block.origin)


def _any_or_all(block: Field) -> Field:
    if not (block.only("any", "all", "compiler")["any"].value or block["all"].value):
        raise block.error("needs any or all, with at least one item")
    return block


def _read_check(item: Field, label: str, reader: TreeReader) -> Assertion:
    check = item.only("check", "message", "compiler")["check"]
    if not check:
        raise check.error("is required; add it")
    message = _read_message(item["message"], reader)
    return Assertion(_in_language_of(item, reader).tree(check), label, message, check.origin)


def _read_message(field: Field, reader: TreeReader) -> JmesPath | None:
    """As in kyverno-json, a variable that does not parse spoils only the message."""

    def part(text: str) -> tree.Node:
        if _VARIABLE.fullmatch(text):
            with suppress(InputError):
                return tree.Variable(_of_payload(reader.query(text[2:-2], field)), text[2:-2].strip())
        return tree.Literal(text)

    parts = tuple(map(part, _VARIABLE.split(field.text().strip())))
    return JmesPath(tree.Text(parts), field.origin) if field.text() else None


def _read_identifier(field: Field, reader: TreeReader) -> JmesPath | None:
    return _as_text(_of_payload(reader.query(field.text(), field)), field) if field.text() else None


def _read_value(entry: Field, key: str, reader: TreeReader) -> Expression:
    value = _in_language_of(entry, reader).value(entry[key])
    return replace(value, tree=_of_payload(value)) if isinstance(value, JmesPath) else value


def _read_feedback(entry: Field, reader: TreeReader) -> Expression:
    """Older releases take any text for JMESPath, and newer ones only that in parentheses."""
    value = _read_value(entry, "value", reader)
    if isinstance(value, Constant) and isinstance(value.value, str):
        with suppress(InputError):
            query = _of_payload(reader.query(value.value, entry["value"]))
            return JmesPath(tree.Or(tree.Forgiving(query), tree.Literal(value.value)), entry.origin)
    return value


def _of_payload(query: JmesPath) -> tree.Node:
    return tree.Chain(_PAYLOAD.tree, query.tree, piped=True)


def _as_text(node: tree.Node, field: Field) -> JmesPath:
    """What only describes a result must not turn it into an error."""
    known = tree.Call("not_null", (tree.Forgiving(node), tree.Literal("")))
    return JmesPath(tree.Text((tree.Variable(known, field.path),)), field.origin)
