"""Finds where an installation's settings are not the old engine's."""

from collections.abc import Iterator

from ostiary.cluster.installation import Installation
from ostiary.cluster.settings import Settings
from ostiary.model.values import dig
from ostiary.tools.adopting.concerns import Concern, Gravity
from ostiary.tools.adopting.deployments import ContainerFlags
from ostiary.tools.adopting.looking.draft import ValuesDraft, spared_by
from ostiary.tools.adopting.old_engine import OldEngine
from ostiary.tools.adopting.release import Release

_REMEDY = "`ostiary adopt look` writes the values that match; give them with --values"


def drift(release: Release, where: Installation, engine: OldEngine, draft: ValuesDraft) -> Iterator[Concern]:
    if engine.namespace not in spared_by(release.settings.namespace_selector) | {
        where.namespace,
        "kube-system",
    }:
        yield Concern(
            "setting:webhooks",
            f"Ostiary does not spare the namespace {engine.namespace}, so it could block {engine.name}'s Pods, "
            f"and the way back; {_REMEDY}",
            Gravity.BLOCKS,
        )
    wanted, installed = _meaning(draft.settings()), _meaning(release.settings)
    wanted["exceptionNamespaces"] = {*draft.values.get("exceptionNamespaces", ())} | {where.namespace}
    installed["exceptionNamespaces"] = {*release.source.exception_namespaces} | {where.namespace}
    for key in wanted:
        if wanted[key] != installed[key]:
            yield Concern(f"setting:{key}", f"Ostiary's {key} setting is not {engine.name}'s; {_REMEDY}")
    # Helm replaces a list whole, so the user's own `extraArgs` drop the adopted ones.
    providers = (f"--registry-provider={name}" for name in draft.values.get("registryProviders", ()))
    for flag in (*providers, *(dig(draft.values, "gateway", "extraArgs") or ())):
        name, _, value = flag.removeprefix("--").partition("=")
        if value not in ContainerFlags(release.gateway).every(name):
            yield Concern(f"flag:{name}", f"Ostiary lacks {flag}, which {engine.name} has; {_REMEDY}")


def _meaning(settings: Settings) -> dict[str, object]:
    users = zip(
        ("Usernames", "Groups", "Roles", "ClusterRoles"), settings.excluded.__struct_fields__, strict=True
    )
    return {
        "resourceFilters": set(settings.filters.entries),
        "webhooks": (settings.namespace_selector, settings.object_selector),
        "matchConditions": settings.match_conditions,
        "defaultRegistry": settings.default_registry or "docker.io",
        "enableDefaultRegistryMutation": settings.hides_default_registry,
    } | {
        f"exclude{key}": ({*getattr(settings.excluded, field)}, {*getattr(settings.included, field)})
        for key, field in users
    }
