"""A validate rule as ValidatingPolicies."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ostiary.backends.cel.checks.conditions import print_conditions
from ostiary.backends.cel.checks.loops import open_loop
from ostiary.backends.cel.checks.patterns import PatternPrinter
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.values import ANY, Value
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import FALSE, TRUE, Code, Unprintable, all_of, among, any_of, negate
from ostiary.backends.cel.text.layout import lay_out
from ostiary.backends.cel.text.syntax import is_text, nodes_below, typed_as_bool, typed_as_string
from ostiary.dialects.classic.conditions import read_conditions
from ostiary.dialects.classic.judgements import FORMS, only_form, read_judgement
from ostiary.dialects.classic.validate import form_of, read_action
from ostiary.documents.fields import Field
from ostiary.ir.judgements import Deny, Matches
from ostiary.lang.cel.tree import Select
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.templates import parse_text
from ostiary.model.request import OPERATIONS
from ostiary.model.result import Action
from ostiary.model.values import Json, JsonObject
from ostiary.tools.migrating.writing.copied_cel import carried_over
from ostiary.tools.migrating.writing.releases import OLDEST_KYVERNO, too_new
from ostiary.tools.migrating.writing.rule_syntax import nodes_in, tests_operation
from ostiary.tools.migrating.writing.rules import (
    WRITES,
    PolicyDraft,
    RuleSource,
    filled,
    switches,
    variables_of,
    without_autogen,
)
from ostiary.tools.migrating.writing.selection import filters_in

_ACTIONS = {Action.DENY: "Deny", Action.AUDIT: "Audit", Action.WARN: "Warn"}


def convert_validate(source: RuleSource) -> Iterator[PolicyDraft]:
    form = form_of(source.rule["validate"])
    if form == "podSecurity":
        raise Unprintable(
            "podSecurity has no counterpart; use Pod Security Admission, or one CEL policy per control"
        )
    for label, action, where in _actions(source):
        usual = _usual_operations(source, form, action)
        operations = source.operations(
            OPERATIONS if form not in ("pattern", "anyPattern") else (*WRITES, "CONNECT"), usual
        )
        groups = {"": operations}
        if "DELETE" in operations and form != "cel" and _reads_object(source.rule):
            # On DELETE the classic rule reads the old object. A policy of its own keeps that plain to read.
            rest = [each for each in operations if each != "DELETE"]
            groups = {"": rest, "on-delete" * bool(rest): ["DELETE"]}
        for suffix, group in groups.items():
            spec = _spec(source, form, group, usual, action, where) if group else None
            if spec is not None:
                yield PolicyDraft(source.kind("ValidatingPolicy"), spec, f"{label}-{suffix}")


def _usual_operations(source: RuleSource, form: str, action: Action) -> list[str]:
    """With none named. An audit of a deletion leaves no trace, and only subresources are connected to."""
    deletes = action is not Action.AUDIT or tests_operation(source.rule)
    connects = any(kind.subresource for kind in source.selection.kinds)
    return [*WRITES, *["DELETE"] * deletes, *["CONNECT"] * connects]


def _reads_object(rule: Field) -> bool:
    filters = (part["resources"] for key in ("match", "exclude") for part in filters_in(rule[key]))
    selects = any(part["selector"] or part["annotations"] for part in filters)
    return selects or any(
        isinstance(part, tree.Name) and part.name in ("request.object", "images") for part in nodes_in(rule)
    )


def _actions(source: RuleSource) -> Iterator[tuple[str, Action, list[tuple[Field, bool]]]]:
    """For each action, a label, and the overrides that must or must not match."""
    spec, validate = source.spec, source.rule["validate"]
    shared = () if validate["failureAction"] else spec["validationFailureActionOverrides"]
    passed: list[tuple[Field, bool]] = []
    for at, override in enumerate([*validate["failureActionOverrides"], *shared], 1):
        yield f"override-{at}", read_action(spec, override["action"]), [*passed, (override, True)]
        passed.append((override, False))
    yield "", read_action(spec, validate["failureAction"]), passed


def _spec(
    source: RuleSource,
    form: str,
    operations: Sequence[str],
    usual: Sequence[str],
    action: Action,
    where: list[tuple[Field, bool]],
) -> JsonObject | None:
    validate, printer = source.rule["validate"], source.printer(operations)
    risks = source.found.risks
    conditions, guard = source.gates(printer, operations, usual)
    can_err = source.found.risks > risks
    for at, (override, wanted) in enumerate(where, 1):
        resources = {key: override[key].value for key in ("namespaces", "namespaceSelector")}
        block = Field(override.document, override.path, {"resources": resources})
        test = source.selection.test(block, printer, operations, ())
        conditions.append(
            {
                "name": f"override-{at}",
                "expression": lay_out(typed_as_bool(test if wanted else negate(test)).text),
            }
        )
    if form == "cel":
        if source.settings()["failurePolicy"] == "Ignore":
            printer.note(
                "an error in a cel rule was a failure, and is now ignored under failurePolicy: Ignore"
            )
        validations, own_variables = (
            _copied(validate, guard),
            carried_over(validate["cel"]["variables"].value),
        )
    else:
        check = code.guarded(guard, _check(printer, validate, form, printer.name("request.object"), 0))
        if check is TRUE and operations == ["DELETE"] and not can_err:
            return None
        check = typed_as_bool(check)
        if Action.DENY in action and validate["allowExistingViolations"].flag(True):
            check = _sparing_existing(source, printer, form, check, operations, usual)
        validations, own_variables = (
            [{"expression": lay_out(check.text)} | _message(printer, source.rule)],
            [],
        )
    variables = variables_of(printer) + own_variables
    constraints = source.selection.constraints(operations)
    _cover_ephemeral_containers(constraints, [conditions, variables, validations])
    annotations = source.annotations(printer) + carried_over(validate["cel"]["auditAnnotations"].value)
    scanned = source.spec["background"].flag(True) and "CREATE" in operations
    return filled(
        {
            "validationActions": [name for flag, name in _ACTIONS.items() if flag in action],
            **source.settings(),
            "evaluation": switches(
                admission=source.spec["admission"].flag(True) and None, background=scanned and None
            ),
            **without_autogen(constraints),
            "matchConstraints": constraints,
            "matchConditions": conditions,
            "variables": variables,
            "validations": validations,
            "auditAnnotations": annotations,
        }
    )


def _copied(validate: Field, guard: Code) -> list[Json]:
    cel = validate["cel"]
    if cel["paramKind"] or guard is not TRUE:
        raise Unprintable(
            "a CEL rule with params, or with preconditions that need a lookup, is not converted"
        )
    fallback = " ".join(validate["message"].text().split())
    return [
        filled(item | {"message": item.get("message") or fallback})
        for item in carried_over(cel["expressions"].value)
    ]


def _check(printer: Printer, field: Field, form: str, subject: Value, depth: int) -> Code:
    if form == "foreach":
        return all_of(*(_loop(printer, item, subject, depth) for item in field[form]))
    judgement = read_judgement(field, "", None, depth)
    if isinstance(judgement, Deny):
        return negate(all_of(*print_conditions(printer, judgement.conditions)))
    assert isinstance(judgement, Matches)
    return PatternPrinter(printer, [each.tree for each in judgement.slots]).allowing(
        judgement.alternatives, subject
    )


def _loop(printer: Printer, field: Field, outer: Value, depth: int) -> Code:
    risks = printer.found.risks
    loop = open_loop(printer, field, depth, passes_over=True)
    risky = printer.found.risks > risks
    subject = loop.element if field["elementScope"].flag(loop.element.kind in ("map", ANY)) else outer
    check = _check(loop.printer, field, only_form(field, FORMS), subject, depth + 1)
    each = (
        code.guarded(loop.admitted, check)
        if risky and check is not FALSE
        else any_of(negate(loop.admitted), check)
    )
    return loop.every(each)


def _sparing_existing(
    source: RuleSource,
    printer: Printer,
    form: str,
    check: Code,
    operations: Sequence[str],
    usual: Sequence[str],
) -> Code:
    """An update is let through if the old object, were it created now, would fail too."""
    if "UPDATE" not in operations or "CREATE" not in source.operations(OPERATIONS, usual):
        return check
    if not source.keep_existing_violations:
        return check
    assert printer.variables is not None
    printer.variables["compliant"] = check
    old = replace(source.printer(["UPDATE"], of_old=True), variables=printer.variables)
    applied = all_of(
        *source.selection.conditions(old, ["CREATE"], usual),
        *print_conditions(old, read_conditions(source.rule["preconditions"])),
    )
    failed = all_of(
        applied, negate(_check(old, source.rule["validate"], form, old.name("request.object"), 0))
    )
    if failed is FALSE:
        del printer.variables["compliant"]
        return check
    printer.variables["violatedBefore"] = all_of(among(Code("request.operation"), ["UPDATE"]), failed)
    return code.branch(Code("variables.compliant"), TRUE, Code("variables.violatedBefore"))


def _message(printer: Printer, rule: Field) -> JsonObject:
    validate = rule["validate"]
    text = " ".join(validate["message"].text().split())
    if not text:
        conditions = read_conditions(validate["deny"]["conditions"])
        written = [
            part.value
            for each in conditions.any + conditions.all
            if each.message
            for part in getattr(each.message.tree, "parts", [each.message.tree])
            if isinstance(part, tree.Literal)
        ]
        return {"message": " ".join(" ".join(written).split()) or f"rule {rule['name'].text()} failed"}
    if "{{" not in text:
        return {"message": text}
    try:
        worded = printer.value(parse_text(text, expanding=False))
    except Unprintable as error:
        printer.found.notes[f"the message keeps its variables as written: {error}"] = False
        return {"message": text}
    if worded.is_constant:
        return {"message": worded.constant}
    message = {"message": text, "messageExpression": lay_out(typed_as_string(worded.code).text)}
    for lacking in too_new("ValidatingPolicy", message):
        printer.found.notes[
            f"the message keeps its variables as written: Kyverno {OLDEST_KYVERNO} has no {lacking}"
        ] = False
        return {"message": text}
    return message


def _cover_ephemeral_containers(constraints: JsonObject, expressions: Json) -> None:
    """A classic rule about Pods also sees `kubectl debug`, which matters if it reads what that changes."""
    key = "ephemeralContainers"
    for rule in constraints["resourceRules"]:
        if (
            "pods" in rule["resources"]
            and "UPDATE" in rule["operations"]
            and "pods/ephemeralcontainers" not in rule["resources"]
        ):
            nodes = nodes_below(expressions)
            if any(is_text(node, key) or (isinstance(node, Select) and node.field == key) for node in nodes):
                rule["resources"].append("pods/ephemeralcontainers")
