"""`data.inventory`: the replicated objects that a template can reach."""

import operator
from collections.abc import Collection

from ostiary.dialects.gatekeeper.settings import excluded_namespaces, listed, synced_kinds
from ostiary.lang.scope import Scope
from ostiary.model import wildcard
from ostiary.model.lookups import ListObjects
from ostiary.model.values import Json, JsonObject, dig


class Inventory:
    """Keeps the last document that it built, which serves until a watch gives another list."""

    def __init__(self, paths: Collection[tuple[str | None, ...]]) -> None:
        self._paths = paths
        self._lists: list[list[Json]] = []
        self._excluded: tuple[str, ...] = ()
        self._data: JsonObject = _index([], ())

    def data(self, scope: Scope) -> JsonObject:
        context = scope.context
        wanted = [kind for kind in synced_kinds(context) if self._is_read(*kind)]
        lists = [
            found
            for kind in wanted
            if (found := listed(context, ListObjects(*kind, watched=True, optional=True)))
        ]
        excluded = excluded_namespaces(context, "sync")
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
