"""Makes up objects of a kind, and tries mutations on them."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from msgspec import Struct

from ostiary.analysis.schemas import Schemas
from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.gates import unmet_condition
from ostiary.engine.outcomes import edit
from ostiary.engine.rule_run import RuleRun
from ostiary.ir.summary import Phase
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import Facts
from ostiary.model.request import request_for
from ostiary.model.values import Json, JsonObject, equal

# Keys, and for a list's item its index with its name, if it has one.
Path: TypeAlias = tuple[str | tuple[int, str], ...]

_SCALARS = {"string": "sample", "integer": 7, "number": 7, "boolean": False}
_BY_FIELD = {"image": "docker.io/library/nginx:latest", "namespace": "default"}
_SET_BY_THE_SERVER = (
    "status",
    "managedFields",
    "ownerReferences",
    "deletionTimestamp",
    "ephemeralContainers",
)
_IN_EVERY_MANIFEST = ("metadata", "name", "spec", "template", "jobTemplate", "containers", "image")


class Probe(Struct, frozen=True, eq=False):
    resource: ApiResource
    body: JsonObject


class Trial(Struct, frozen=True):
    """What a rule's steps do to a probe, once and then again, whatever its match and conditions say."""

    active: ActiveRule
    probe: Probe
    once: Json
    twice: Json
    let_through: bool  # the conditions held for the probe
    let_through_again: bool  # and for the first output


def probes_of(resource: ApiResource, type_name: str, schemas: Schemas) -> list[Probe]:
    """The least that a manifest holds, and one with every field set."""
    head = {"apiVersion": resource.api_version, "kind": resource.kind}
    bodies: list[JsonObject]
    if type_name in schemas.types:
        bodies = [_sample(type_name, "", schemas, (), full) for full in (False, True)]
    else:
        metadata = _sample("meta.v1.ObjectMeta", "", schemas, (), True)
        bodies = [{"metadata": {"name": "sample"}, "spec": {}}, {"metadata": metadata, "spec": {}}]
    if resource.namespaced:
        bodies = [body | {"metadata": body["metadata"] | {"namespace": "default"}} for body in bodies]
    return [Probe(resource, body | head) for body in bodies]


def try_rule(active: ActiveRule, probe: Probe, facts: Facts) -> Trial | None:
    """Nothing comes of a rule that errs on the probe or leaves it alone."""
    first = _apply(active, probe, probe.body, facts, 0)
    if first is None or equal(first[0], probe.body):
        return None
    second = _apply(active, probe, first[0], facts, 3600) or (first[0], False)
    return Trial(active, probe, first[0], second[0], first[1], second[1])


def differences(before: Json, after: Json, path: Path = ()) -> Iterator[tuple[Path, Json, Json]]:
    """Each innermost place that differs, with both values. Lists pair their items by name or position."""
    if isinstance(after, dict) and isinstance(before, dict | None) and (before or after):
        for key in (before or {}) | after:
            yield from differences((before or {}).get(key), after.get(key), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        old, new = _items(before), _items(after)
        for key, (index, _) in (new | old).items():
            step = (index, key[0] if isinstance(key[0], str) else "")
            pair = [side[key][1] if key in side else None for side in (old, new)]
            yield from (
                [((*path, step), pair[0], pair[1])]
                if None in pair
                else differences(pair[0], pair[1], (*path, step))
            )
    elif not equal(before, after):
        yield path, before, after


def show_path(path: Path) -> str:
    """As jq writes it, with `[]` for any item."""
    return "".join(
        "[]" if isinstance(step, tuple) else f".{step}" if step.isidentifier() else f'."{step}"'
        for step in path
    )


def _items(values: Sequence[Json]) -> dict[tuple[Json, int], tuple[int, Json]]:
    """Key each item by its name, or a scalar by itself, and by how many such came before."""
    items: dict[tuple[Json, int], tuple[int, Json]] = {}
    for index, value in enumerate(values):
        name = value.get("name") if isinstance(value, dict) else value
        name = name if isinstance(name, str) else None
        items[name, sum(key[0] == name for key in items)] = (index, value)
    return items


def _apply(
    active: ActiveRule, probe: Probe, body: Json, facts: Facts, seconds: float
) -> tuple[Json, bool] | None:
    context = Context(request_for(body, resource=probe.resource), facts, now=1.7e9 + seconds)
    context.policy = active.policy.ref
    each = active.rule.for_each
    run = RuleRun(active, Phase.MUTATE, root_scope(context), {each.name: None} if each else {})
    scope = run.scope(context)
    try:
        let_through = unmet_condition(active.code.conditions, scope) is None
    except (EvalError, BudgetExceeded):
        let_through = False
    try:
        return edit(active.code.edits, scope, run.scope), let_through
    except (EvalError, BudgetExceeded):
        return None


def _sample(type_name: str, field: str, schemas: Schemas, within: tuple[str, ...], full: bool) -> Json:
    if type_name[:2] in ("[]", "{}"):
        value = _sample(type_name[2:], field, schemas, within, full)
        return [value] if type_name[0] == "[" else {"sample": value}
    if type_name not in schemas.types:
        return _BY_FIELD.get(field) or _SCALARS.get(type_name, "1")
    return {
        name: _sample(inner, name, schemas, (*within, type_name), full)
        for name, inner in schemas.types[type_name].items()
        if (name not in _SET_BY_THE_SERVER if full else name in _IN_EVERY_MANIFEST)
        and inner.lstrip("[]{}") not in (*within, type_name)
    }
