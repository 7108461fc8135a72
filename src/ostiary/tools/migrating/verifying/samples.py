"""Makes objects out of the fields that a rule reads and the values that it compares them with."""

import random
from collections.abc import Iterator, Sequence

from ostiary.backends.cel.checks.kinds import known_kind
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.expressions.values import ANY, ITEM, Path
from ostiary.ir.match import Kind
from ostiary.model.kinds import ApiResource, resource_of
from ostiary.model.request import Request, request_for
from ostiary.model.values import Json, JsonObject
from ostiary.tools.linting.probes import probes_of
from ostiary.tools.migrating.writing.migrations import MigratedRule

USER = {"username": "system:serviceaccount:default:sample", "groups": ["system:authenticated"]}
_OTHERS: dict[str, list[Json]] = {
    "string": ["other"],
    "boolean": [True, False],
    "integer": [0, 3],
    "number": [0, 2.5],
}
_TYPES = {"string": str, "boolean": bool, "integer": int, "number": float}
OPERATIONS_TRIED = ("CREATE",) * 4 + ("UPDATE", "UPDATE", "DELETE")
_FIXED = (("kind",), ("apiVersion",))


def derived_requests(
    rule: MigratedRule,
    count: int,
    namespace: str,
    operations: Sequence[str] = OPERATIONS_TRIED,
    seed: float = 0,
) -> Iterator[Request]:
    """The same ones each time: creations, updates and deletions, of the rule's kinds."""
    dice, kinds = random.Random(seed), rule.kinds
    maker = _Maker(rule.found, dice)
    for number in range(count):
        kind = kinds[number % len(kinds)]
        resource, type_name = _resource(rule.found, kind)
        new, old = (maker.make(resource, type_name, namespace or "default") for _ in range(2))
        old["metadata"] |= {
            key: value for key, value in new["metadata"].items() if key in ("name", "namespace")
        }
        operation = dice.choice(operations)
        yield request_for(
            new,
            operation,
            old_object=old if operation == "UPDATE" else None,
            user=USER,
            resource=resource,
            subresource=kind.subresource.strip("*"),
        )


def _resource(found: Findings, kind: Kind) -> tuple[ApiResource, str]:
    known = known_kind(found.schemas, Kind("", "v1", "ConfigMap") if kind.kind == "*" else kind)
    if known and kind.version in ("*", known.resource.version):
        return known.resource, known.type_name
    group, version = kind.group.replace("*", "example.com"), kind.version.replace("*", "v1")
    return resource_of(f"{group}/{version}".lstrip("/"), kind.kind), ANY


class _Maker:
    def __init__(self, found: Findings, dice: random.Random) -> None:
        self._found = found
        self._dice = dice
        self._probes: dict[ApiResource, list[JsonObject]] = {}
        self._below: dict[Path, dict[str, None]] = {}
        for path in (*found.fields, *found.compared):
            for length in range(len(path)):
                self._below.setdefault(path[:length], {})[path[length]] = None

    def make(self, resource: ApiResource, type_name: str, namespace: str) -> JsonObject:
        if resource not in self._probes:
            self._probes[resource] = [
                each.body for each in probes_of(resource, type_name, self._found.schemas)
            ]
        least, full = self._probes[resource]
        # A rule in CEL is not translated, so its fields are not known.
        base = full if not self._found.compared and self._dice.random() < 0.3 else least
        made: JsonObject = self._value((), type_name, base, self._dice.choice((0.5, 0.8, 1.0)))
        metadata = {key: value for key, value in made["metadata"].items() if key != "namespace"}
        if resource.namespaced:
            chosen = made["metadata"].get("namespace", namespace)
            metadata["namespace"] = chosen if chosen and namespace == "default" else namespace
        return made | {"metadata": metadata | {"name": metadata.get("name") or "sample"}}

    def _value(self, path: Path, type_name: str, base: Json, fullness: float) -> Json:
        dice, below, types = self._dice, self._below.get(path, {}), self._found.schemas.types
        type_name = self._found.fields.get(path, ANY) if type_name == ANY else type_name
        if type_name.startswith("[]") or (type_name == ANY and ITEM in below):
            item_type = type_name[2:] if type_name != ANY else ANY
            items = [
                self._value((*path, ITEM), item_type, _least_item(item_type, at, types), fullness)
                for at in range(dice.randint(1, 2))
            ]
            return _distinct(items)
        if type_name in types or type_name.startswith("{}") or below or isinstance(base, dict):
            made = dict(base) if isinstance(base, dict) else {}
            for key in below:
                inner = (
                    type_name[2:] if type_name.startswith("{}") else types.get(type_name, {}).get(key, ANY)
                )
                fits = inner != ANY or type_name not in types or key in types[type_name]
                if (
                    fits
                    and key != ITEM
                    and (*path, key) not in _FIXED
                    and (key in made or dice.random() < fullness)
                ):
                    made[key] = self._value((*path, key), inner, made.get(key), fullness)
            return made
        compared = [each for each in self._found.compared.get(path, []) if each is not None]
        if type_name == ANY:
            return dice.choice(
                [*compared, "other"] if all(isinstance(each, str) for each in compared) else compared
            )
        fitting = [
            each
            for each in compared
            if type(each) is _TYPES[type_name] or (type_name == "number" and type(each) is int)
        ]
        return dice.choice([*fitting, *fitting, *([base] if base is not None else _OTHERS[type_name])])


def _least_item(type_name: str, position: int, types: dict[str, dict[str, str]]) -> Json:
    fields = {"name": f"item{position}", "image": "registry.example/app:1"}
    return {
        key: value for key, value in fields.items() if types.get(type_name, {}).get(key) == "string"
    } or None


def _distinct(items: list[Json]) -> list[Json]:
    """The API server refuses two items of one name, and two alike spread constraints."""
    names = [
        item.get("name", item.get("topologyKey", at)) if isinstance(item, dict) else at
        for at, item in enumerate(items)
    ]
    return [item for at, item in enumerate(items) if names[at] not in names[:at]]
