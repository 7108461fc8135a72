"""What Gatekeeper's Config and SyncSets ask for: kinds to replicate, and namespaces to leave alone."""

from collections.abc import Iterator

from ostiary.ir.effects import Condition
from ostiary.lang.program import Program
from ostiary.lang.scope import Context, Scope
from ostiary.model import wildcard
from ostiary.model.lookups import ListObjects, NoSource
from ostiary.model.values import Json, dig

_CONFIGS = ListObjects("config.gatekeeper.sh/v1alpha1", "Config", watched=True, optional=True)
_SYNC_SETS = ListObjects("syncset.gatekeeper.sh/v1alpha1", "SyncSet", watched=True, optional=True)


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
        if {"*", process}.intersection(entry.get("processes") or ())
        for pattern in entry.get("excludedNamespaces") or ()
    )


def not_excluded(live_process: str) -> Condition:
    """The request's namespace is not one that the Config exempts from this process, or from the audit."""

    def run(scope: Scope) -> bool:
        context = scope.context
        request = context.request
        process = live_process if request.is_from_api_server else "audit"
        key = ("not excluded", process)
        if key not in context.memo:
            patterns = excluded_namespaces(context, process) if request.namespace else ()
            context.memo[key] = not any(wildcard.matches(pattern, request.namespace) for pattern in patterns)
        return bool(context.memo[key])

    return Condition("namespace-not-excluded-by-config", Program(run, "Config.spec.match", frozenset()))


def _configs(context: Context) -> Iterator[Json]:
    """Gatekeeper reads only this one; a tenant's own must not switch policies off."""
    for config in listed(context, _CONFIGS):
        if (dig(config, "metadata", "namespace"), dig(config, "metadata", "name")) == (
            "gatekeeper-system",
            "config",
        ):
            yield config
