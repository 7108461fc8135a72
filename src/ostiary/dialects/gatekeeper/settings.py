"""What Gatekeeper's Config and SyncSets ask for: kinds to replicate, and namespaces to leave alone."""

from collections.abc import Iterator

from ostiary.dialects.gatekeeper_settings import CONFIG_GROUP, CONFIG_PLACE, SYNC_SET_GROUP
from ostiary.ir.bindings import Condition
from ostiary.lang.program import Program
from ostiary.lang.scope import Context, Scope
from ostiary.model import wildcard
from ostiary.model.lookups import ListObjects, NoSource
from ostiary.model.values import Json, dig

_CONFIGS = ListObjects(f"{CONFIG_GROUP}/v1alpha1", "Config", watched=True, optional=True)
_SYNC_SETS = ListObjects(f"{SYNC_SET_GROUP}/v1alpha1", "SyncSet", watched=True, optional=True)


def listed(context: Context, query: ListObjects) -> list[Json]:
    """With no cluster there are no objects. Any other failure is an error."""
    try:
        found: list[Json] = context.lookup(query)
    except NoSource:
        return []
    return found


def synced_kinds(context: Context) -> list[tuple[str, str]]:
    """Each apiVersion and kind that belongs in `data.inventory`."""
    entries = [
        entry for config in _configs(context) for entry in dig(config, "spec", "sync", "syncOnly") or ()
    ]
    entries += [entry for each in listed(context, _SYNC_SETS) for entry in dig(each, "spec", "gvks") or ()]
    kinds = (
        (f"{each.get('group') or ''}/{each.get('version')}".lstrip("/"), str(each.get("kind")))
        for each in entries
    )
    return list(dict.fromkeys(kinds))


def excluded_namespaces(context: Context, process: str) -> tuple[str, ...]:
    return tuple(
        pattern
        for config in _configs(context)
        for entry in dig(config, "spec", "match") or ()
        if {"*", process}.intersection(_texts(dig(entry, "processes")))
        for pattern in _texts(dig(entry, "excludedNamespaces"))
    )


def not_excluded(at_admission: str, otherwise: str) -> Condition:
    """The Config does not exempt the request's namespace: from one process at admission, else from the other.

    The answer is worked out once a review, and shared by all its constraints or mutators.
    """
    key = f"not excluded from {at_admission}"

    def run(scope: Scope) -> bool:
        context = scope.context
        met: bool | None = context.memo.get(key)
        if met is None:
            request = context.request
            process = at_admission if request.is_from_api_server else otherwise
            patterns = excluded_namespaces(context, process) if request.namespace else ()
            met = context.memo[key] = not any(wildcard.matches(each, request.namespace) for each in patterns)
        return met

    return Condition("namespace-not-excluded-by-config", Program(run, "Config.spec.match", frozenset()))


def _texts(value: Json) -> list[str]:
    """A cluster may hold a string in place of a list; its characters must not be taken for patterns."""
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _configs(context: Context) -> Iterator[Json]:
    """Gatekeeper reads only this one; a tenant's own must not switch policies off."""
    for config in listed(context, _CONFIGS):
        if (dig(config, "metadata", "namespace"), dig(config, "metadata", "name")) == CONFIG_PLACE:
            yield config
