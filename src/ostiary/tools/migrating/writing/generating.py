"""A generate rule as a GeneratingPolicy."""

from collections.abc import Iterator

from ostiary.backends.cel.checks.loops import open_loop
from ostiary.backends.cel.expressions.context import resource_call, text_code
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import TRUE, Code, Unprintable, literal, relate
from ostiary.backends.cel.text.layout import lay_out
from ostiary.dialects.classic.conditions import read_conditions
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.generate import listed_kinds
from ostiary.dialects.classic.operations import asked_operations
from ostiary.dialects.classic.tenancy import tenant_of
from ostiary.documents.fields import Field
from ostiary.ir.match import Kind
from ostiary.lang.jmespath.templates import has_variables, parse_template
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.rules import (
    WRITES,
    PolicyDraft,
    RuleSource,
    filled,
    switches,
    variables_of,
)
from ostiary.tools.migrating.writing.selection import plural_of


def convert_generate(source: RuleSource) -> Iterator[PolicyDraft]:
    generate = source.rule["generate"]
    asked = [
        name
        for name in ("DELETE", "CONNECT")
        if name
        in asked_operations(
            read_context(source.rule["context"]), read_conditions(source.rule["preconditions"])
        )
    ]
    usual = (*WRITES, *asked)
    operations = source.operations(("CREATE", "UPDATE", "DELETE", "CONNECT"), usual)
    if not operations:
        return
    printer = source.printer(operations)
    conditions, guard = source.gates(printer, operations, usual)
    entries = [_entry(printer, part, guard) for part in list(generate["foreach"]) or [generate]]
    evaluation = switches(
        synchronize=generate["synchronize"].flag() or None,
        generateExisting=generate["generateExisting"].flag(source.spec["generateExisting"].flag()) or None,
        orphanDownstreamOnPolicyDelete=generate["orphanDownstreamOnPolicyDelete"].flag()
        or bool(generate["clone"].value or generate["cloneList"].value)
        or None,
    )
    if not source.rule["skipBackgroundRequests"].flag(True):
        evaluation["skipBackgroundRequests"] = False
    annotations = source.annotations(printer)
    spec = {
        **source.settings(failure_policy=False),
        "evaluation": evaluation,
        "useServerSideApply": source.spec["useServerSideApply"].flag(),
        "matchConstraints": source.selection.constraints(operations),
        "matchConditions": conditions,
        "variables": variables_of(printer),
        "generate": entries,
        "auditAnnotations": annotations,
    }
    yield PolicyDraft(source.kind("GeneratingPolicy"), filled(spec))


def _entry(printer: Printer, field: Field, guard: Code) -> JsonObject:
    if field["list"]:
        loop = open_loop(printer, field, 0)
        applied = loop.every(code.branch(loop.admitted, _apply(loop.printer, field), TRUE))
    else:
        applied = _apply(printer, field)
    return {"expression": lay_out(code.branch(guard, applied, TRUE).text)}


def _described(field: Field) -> JsonObject:
    data = field["data"].value or {}
    if not isinstance(data, dict) or not isinstance(data.get("metadata") or {}, dict):
        raise Unprintable("data or its metadata that is a single variable is not converted")
    head = {"apiVersion": field["apiVersion"].text(), "kind": field["kind"].text()}
    named = filled({"name": field["name"].text(), "namespace": field["namespace"].text()})
    metadata = named | {
        key: value for key, value in (data.get("metadata") or {}).items() if key not in ("name", "namespace")
    }
    return (
        head
        | {"metadata": metadata}
        | {key: value for key, value in data.items() if key not in (*head, "metadata")}
    )


def _apply(printer: Printer, field: Field) -> Code:
    namespace = text_code(printer, field["namespace"].text())
    if field["clone"].value or field["cloneList"].value:
        origin = field["clone"] if field["clone"].value else field["cloneList"]
        home = text_code(printer, origin["namespace"].text())
        objects = code.branch(relate(namespace, "==", home), code.NO_ITEMS, _sources(printer, field, home))
    else:
        objects = code.list_of([printer.value(parse_template(_described(field))).code])
    return code.call("generator.Apply", *([] if tenant_of(field) else [namespace]), objects)


def _sources(printer: Printer, field: Field, home: Code) -> Code:
    def where(api_version: str, kind: str) -> tuple[Code, Code, Code]:
        if has_variables([api_version, kind]):
            raise Unprintable("cloning a kind that variables name is not converted")
        plural = plural_of(printer.found, Kind(api_version.rpartition("/")[0], "*", kind))
        return literal(api_version), literal(plural), home

    if field["clone"].value:
        if field["clone"]["name"].text() != field["name"].text():
            raise Unprintable(
                "a clone under another name is not converted: generator.Apply keeps its source's"
            )
        kind = where(field["apiVersion"].text(), field["kind"].text())
        return code.list_of([resource_call("Get", field, *kind, text_code(printer, field["name"].text()))])
    selector = field["cloneList"]["selector"]
    if selector["matchExpressions"].value:
        raise Unprintable("of a cloneList's selector, only matchLabels is converted")
    labels = (
        [printer.value(parse_template(selector["matchLabels"].value)).code]
        if selector["matchLabels"].value
        else []
    )
    lists = (
        resource_call("List", field, *where(*kind), *labels) for kind in listed_kinds(field["cloneList"])
    )
    return code.add(*(each.then(".items") for each in lists))
