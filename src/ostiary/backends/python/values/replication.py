"""Compiles what a cluster's Config and SyncSets decide: the replicated objects, and the exempt namespaces."""

import operator
from collections.abc import Collection, Iterator

from ostiary.ir.replication import CONFIG_GROUP, CONFIG_PLACE, SYNC_SET_GROUP, NotExcluded, SyncedObjects
from ostiary.lang.program import Program
from ostiary.lang.scope import Context, Scope
from ostiary.model import wildcard
from ostiary.model.lookups import ListObjects, NoSource
from ostiary.model.values import Json, JsonObject, dig

_CONFIGS = ListObjects(f"{CONFIG_GROUP}/v1alpha1", "Config", watched=True, optional=True)
_SYNC_SETS = ListObjects(f"{SYNC_SET_GROUP}/v1alpha1", "SyncSet", watched=True, optional=True)


def compile_synced_objects(node: SyncedObjects) -> Program:
    return Program(_InventoryBuilder(node.paths).data, reads=frozenset())


def compile_not_excluded(node: NotExcluded) -> Program:
    """The answer is worked out once a review, and shared by all its rules."""
    key = f"not excluded from {node.at_admission}"

    def run(scope: Scope) -> bool:
        context = scope.context
        met: bool | None = context.memo.get(key)
        if met is None:
            request = context.request
            process = node.at_admission if request.is_from_api_server else node.otherwise
            patterns = _excluded_namespaces(context, process) if request.namespace else ()
            met = context.memo[key] = not any(wildcard.matches(each, request.namespace) for each in patterns)
        return met

    return Program(run, "Config.spec.match", frozenset())


class _InventoryBuilder:
    """Keeps the last document that it built, which serves until a watch gives another list."""

    def __init__(self, paths: Collection[tuple[str | None, ...]]) -> None:
        self._paths = paths
        self._lists: list[list[Json]] = []
        self._excluded: tuple[str, ...] = ()
        self._data: JsonObject = _index([], ())

    def data(self, scope: Scope) -> JsonObject:
        context = scope.context
        wanted = [kind for kind in _synced_kinds(context) if self._is_read(*kind)]
        lists = [
            found
            for kind in wanted
            if (found := _listed(context, ListObjects(*kind, watched=True, optional=True)))
        ]
        excluded = _excluded_namespaces(context, "sync")
        unchanged = len(lists) == len(self._lists) and all(map(operator.is_, lists, self._lists))
        if not unchanged or excluded != self._excluded:
            self._lists, self._excluded, self._data = lists, excluded, _index(lists, excluded)
        return self._data

    def _is_read(self, api_version: str, kind: str) -> bool:
        places = (
            ("inventory", "cluster", api_version, kind),
            ("inventory", "namespace", None, api_version, kind),
        )
        return any(
            all(step is None or part is None or step == part for step, part in zip(path, place, strict=False))
            for path in self._paths
            for place in places
        )


def _index(lists: list[list[Json]], excluded: tuple[str, ...]) -> JsonObject:
    inventory: JsonObject = {}
    for objects in lists:
        for each in objects:
            namespace, name = dig(each, "metadata", "namespace"), dig(each, "metadata", "name")
            home = name if each["kind"] == "Namespace" else namespace
            if home and any(wildcard.matches(pattern, home) for pattern in excluded):
                continue
            node = inventory
            for key in (
                *(("namespace", namespace) if namespace else ("cluster",)),
                each["apiVersion"],
                each["kind"],
            ):
                node = node.setdefault(key, {})
            node[name] = each
    return {"inventory": inventory}


def _listed(context: Context, query: ListObjects) -> list[Json]:
    """With no cluster there are no objects. Any other failure is an error."""
    try:
        found: list[Json] = context.lookup(query)
    except NoSource:
        return []
    return found


def _synced_kinds(context: Context) -> list[tuple[str, str]]:
    """Each apiVersion and kind that belongs in `data.inventory`."""
    entries = [
        entry for config in _configs(context) for entry in dig(config, "spec", "sync", "syncOnly") or ()
    ]
    entries += [entry for each in _listed(context, _SYNC_SETS) for entry in dig(each, "spec", "gvks") or ()]
    kinds = (
        (f"{each.get('group') or ''}/{each.get('version')}".lstrip("/"), str(each.get("kind")))
        for each in entries
    )
    return list(dict.fromkeys(kinds))


def _excluded_namespaces(context: Context, process: str) -> tuple[str, ...]:
    return tuple(
        pattern
        for config in _configs(context)
        for entry in dig(config, "spec", "match") or ()
        if {"*", process}.intersection(_texts(dig(entry, "processes")))
        for pattern in _texts(dig(entry, "excludedNamespaces"))
    )


def _texts(value: Json) -> list[str]:
    """A cluster may hold a string in place of a list; its characters must not be taken for patterns."""
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _configs(context: Context) -> Iterator[Json]:
    """Gatekeeper reads only this one; a tenant's own must not switch policies off."""
    for config in _listed(context, _CONFIGS):
        if (dig(config, "metadata", "namespace"), dig(config, "metadata", "name")) == CONFIG_PLACE:
            yield config
