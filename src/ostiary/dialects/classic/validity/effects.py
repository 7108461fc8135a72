"""What conditions, patterns, patches and failure actions may say."""

from collections.abc import Iterator

from ostiary.dialects.classic.tenancy import tenant_of
from ostiary.documents.fields import Field
from ostiary.documents.yaml_reader import parse_value
from ostiary.lang.jmespath.templates import MARK, Marked, has_variables
from ostiary.lang.pattern.tree import Anchor, split_anchor
from ostiary.model import wildcard
from ostiary.model.errors import InputError
from ostiary.model.request import OPERATIONS
from ostiary.model.values import dig

_SUCCESSORS = {"in": "AllIn or AnyIn", "notin": "AllNotIn or AnyNotIn"}
_IN_PATTERNS = tuple(anchor for anchor in Anchor if anchor is not Anchor.ADD)
_IN_PATCHES = (Anchor.NONE, Anchor.CONDITION, Anchor.GLOBAL, Anchor.ADD)


def check_rule(rule: Field) -> list[str]:
    validate, mutate = rule["validate"], rule["mutate"]
    if mutate["mutateExistingOnPolicyUpdate"].flag() and not mutate["targets"].value:
        raise mutate["targets"].error("is required when mutateExistingOnPolicyUpdate is set")
    _refuse_variable_paths(mutate["patchesJson6902"])
    check_exclusions_in(validate["podSecurity"]["exclude"])
    warnings = check_actions(validate["failureAction"], validate["failureActionOverrides"])
    for part in (
        rule,
        *_with_loops(validate),
        *_with_loops(mutate),
        *_with_loops(rule["generate"]),
        *mutate["targets"],
    ):
        for pattern in (part["pattern"], *part["anyPattern"]):
            _check_overlay(pattern, _IN_PATTERNS)
        _check_overlay(part["patchStrategicMerge"], _IN_PATCHES)
        for conditions in (part["preconditions"], part["deny"]["conditions"]):
            listed = (
                conditions if isinstance(conditions.value, list) else (*conditions["any"], *conditions["all"])
            )
            warnings += filter(None, map(_check_condition, listed))
    return warnings


def _with_loops(field: Field) -> Iterator[Field]:
    yield field
    for item in field["foreach"]:
        yield from _with_loops(item)


def check_exclusions_in(field: Field) -> None:
    if field.value:
        from ostiary.dialects.classic.pod_security import check_exclusions

        check_exclusions(field)


def check_actions(action: Field, overrides: Field) -> list[str]:
    if overrides.value and tenant_of(overrides):
        raise overrides.error("is supported only with ClusterPolicy; remove it")
    seen: list[tuple[str, str]] = []
    for item in overrides:
        own = item["action"].text().lower()
        for field in item["namespaces"]:
            for other_action, other in seen:
                if other_action != own and (
                    wildcard.matches(other, field.text()) or wildcard.matches(field.text(), other)
                ):
                    raise field.error(f'conflicts with "{other}", which has the other action')
            seen.append((own, field.text()))
    return [
        f"{field.path}: the actions enforce and audit are deprecated; use Enforce and Audit"
        for field in (action, *(item["action"] for item in overrides))
        if field.text().islower()
    ]


def _check_condition(condition: Field) -> str:
    for field in (condition["key"], condition["value"]):
        if not field:
            raise field.error("is required; add it")
    if str(condition["key"].value).replace(" ", "") == "{{request.operation}}":
        value = condition["value"]
        for field in value if isinstance(value.value, list) else [value]:
            if not has_variables(field.value):
                field.required().choice(OPERATIONS)
    operator = condition["operator"]
    successor = _SUCCESSORS.get(operator.text().lower())
    return f"{operator.path}: {operator.value} is deprecated; use {successor}" if successor else ""


def _check_overlay(field: Field, allowed: tuple[Anchor, ...], parents: tuple[str, ...] = ()) -> None:
    if isinstance(field.value, list):
        for item in field:
            _check_overlay(item, allowed)
    elif isinstance(field.value, dict):
        labelling = parents[-2:] in (("metadata", "labels"), ("metadata", "annotations"))
        for key, value in field.value.items():
            anchor = split_anchor(key)[0]
            if anchor not in allowed:
                raise field[key].error(f"the anchor {anchor}() is not allowed here")
            if anchor is Anchor.EXISTENCE and not (isinstance(value, list) and value):
                raise field[key].error("the anchor ^() needs a list with at least one pattern")
            if labelling and isinstance(value, int | float):
                raise field[key].error("labels and annotations support only string values; put it in quotes")
            _check_overlay(field[key], allowed, (*parents, key))


def _refuse_variable_paths(field: Field) -> None:
    try:
        operations = parse_value(Marked(field.text()).text)
    except InputError:
        return
    if isinstance(operations, list) and any(MARK.search(str(dig(each, "path"))) for each in operations):
        raise field.error("should not have variables in a path, except inside a foreach")
