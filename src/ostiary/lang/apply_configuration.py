"""Merges an apply configuration into an object, by the list and map types of server-side apply."""

from collections.abc import Hashable

from ostiary.model.errors import EvalError
from ostiary.model.merge_keys import Shape, shape_of
from ostiary.model.nesting import dump_json
from ostiary.model.values import Json, JsonObject, describe_type, dig, equal

# The list keys that the API's schema gives a default.
_KEY_DEFAULTS = {"protocol": "TCP"}


def apply_configuration(subject: Json, configuration: JsonObject, replace_atomic: bool) -> Json:
    """Return the merged object, which shares all that did not change."""
    shape = shape_of(str(dig(subject, "apiVersion")), str(dig(subject, "kind")))
    if shape.known:  # As in Kubernetes, a configuration cannot change the kind.
        configuration = configuration | {key: subject.get(key) for key in ("apiVersion", "kind")}
    return _Merger(replace_atomic).merge(subject, configuration, shape, "")


class _Merger:
    def __init__(self, replace_atomic: bool) -> None:
        self.replace_atomic = replace_atomic

    def merge(self, live: Json, wanted: Json, shape: Shape, path: str) -> Json:
        if live is not None and any(
            isinstance(live, kind) != isinstance(wanted, kind) for kind in (dict, list)
        ):
            raise _invalid(f"{path} is {describe_type(live)}, and cannot take {describe_type(wanted)}")
        if isinstance(wanted, dict):
            whole = live is None or (shape.atomic and self.replace_atomic)
            return self._fields({} if whole else live, wanted, shape, path)
        if isinstance(wanted, list):
            return self._items(live or [], wanted, shape, path)
        return wanted

    def _fields(self, live: JsonObject, wanted: JsonObject, shape: Shape, path: str) -> JsonObject:
        merged = dict(live)
        for key, value in wanted.items():
            if value is None:
                merged.pop(key, None)
            elif value != [] or key in live:  # The API server would drop an empty list again.
                merged[key] = self.merge(live.get(key), value, shape.field(key), f"{path}.{key}")
        return merged

    def _items(self, live: list[Json], wanted: list[Json], shape: Shape, path: str) -> list[Json]:
        if shape.list_type in ("map", "set"):
            return self._keyed(live, wanted, shape, tuple(shape.list_keys), path)
        # A custom resource's schema is not at hand, but named items are all but always keyed by name.
        if not shape.list_type and _have_own_names(live) and _have_own_names(wanted):
            return self._keyed(live, wanted, shape, ("name",), path)
        kept = all(any(equal(item, other) for other in wanted) for item in live)
        if not (kept or self.replace_atomic):
            raise _invalid(
                f"may not mutate atomic arrays, maps or structs: {path}; "
                "this list is replaced whole, so include its items, or use a JSONPatch"
            )
        return wanted

    def _keyed(
        self, live: list[Json], wanted: list[Json], shape: Shape, keys: tuple[str, ...], path: str
    ) -> list[Json]:
        """The configuration's items keep their order, and other items stay before the ones that they led."""
        identities = [_identity(item, keys) for item in live]
        existing = dict(zip(identities, live, strict=True))
        pending: dict[Hashable, Json] = {}
        for index, item in enumerate(wanted):
            identity = _identity(item, keys)
            if keys and not (
                isinstance(item, dict) and all(key in item or key in _KEY_DEFAULTS for key in keys)
            ):
                raise _invalid(f"{path}[{index}] needs {' and '.join(keys)}, by which this list is merged")
            base = pending.get(identity, existing.get(identity))
            pending[identity] = self.merge(base, item, shape, f"{path}[{index}]")
        named = set(pending)
        merged = []
        for identity, item in zip(identities, live, strict=True):
            if identity not in named:
                merged.append(item)
            elif identity == next((each for each in pending if each in existing), None):
                while identity in pending:
                    merged.append(pending.pop(next(iter(pending))))
        return merged + list(pending.values())


def _identity(item: Json, keys: tuple[str, ...]) -> Hashable:
    if keys and isinstance(item, dict):
        item = [item.get(key, _KEY_DEFAULTS.get(key)) for key in keys]
    return dump_json(item, sort_keys=True)


def _have_own_names(items: list[Json]) -> bool:
    names = {item["name"] for item in items if isinstance(item, dict) and isinstance(item.get("name"), str)}
    return len(names) == len(items)


def _invalid(problem: str) -> EvalError:
    return EvalError(f"error applying patch: invalid ApplyConfiguration: {problem}")
