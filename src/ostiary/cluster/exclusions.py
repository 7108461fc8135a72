"""Decides which requests the settings let through unevaluated."""

import asyncio
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ostiary.cluster.settings import ResourceFilters, Settings, SettingsWatch, Users
from ostiary.kube.client import Client
from ostiary.kube.mirror import Mirror
from ostiary.kube.resources import CLUSTER_ROLE_BINDINGS, ROLE_BINDINGS
from ostiary.kube.watch import Selection
from ostiary.model import wildcard
from ostiary.model.request import Route
from ostiary.model.roles import naming_their_namespace
from ostiary.model.values import JsonObject, dig


class _People(Struct, frozen=True):
    """Patterns from the settings, and the exact subjects that are bound to their roles."""

    patterns: Users
    # By the namespace in which the binding counts, or by "" if it counts for every request.
    usernames: dict[str, set[str]]
    groups: dict[str, set[str]]

    def has(self, namespace: str, username: str, groups: Sequence[str]) -> bool:
        for place in ("", namespace) if self.usernames or self.groups else ():
            if username in self.usernames.get(place, ()) or not self.groups.get(place, set()).isdisjoint(
                groups
            ):
                return True
        return _any_match(self.patterns.usernames, (username,)) or _any_match(self.patterns.groups, groups)


class Exclusions(Struct, frozen=True):
    """It can be pickled, and asks nothing of the cluster."""

    filters: ResourceFilters
    excluded: _People
    included: _People

    def skips(self, route: Route, namespace: str, name: str, username: str, groups: Sequence[str]) -> bool:
        place = namespace if route.namespaced else ""
        return self.filters.skips(route, namespace, name) or (
            self.excluded.has(place, username, groups) and not self.included.has(place, username, groups)
        )


def needs_bindings(settings: Settings) -> bool:
    return any(users.roles or users.cluster_roles for users in (settings.excluded, settings.included))


def exclusions_of(settings: Settings, bindings: Sequence[JsonObject]) -> Exclusions | None:
    """None when no request is excluded."""
    if not settings.filters.entries and settings.excluded == Users():
        return None
    return Exclusions(
        settings.filters, _people(settings.excluded, bindings), _people(settings.included, bindings)
    )


def _people(users: Users, bindings: Iterable[JsonObject]) -> _People:
    usernames: dict[str, set[str]] = {}
    groups: dict[str, set[str]] = {}
    named = naming_their_namespace(users.roles)
    for binding in bindings:
        namespace, role = dig(binding, "metadata", "namespace") or "", binding["roleRef"]
        if role["kind"] == "ClusterRole":
            meant, place = _any_match(users.cluster_roles, (role["name"],)), namespace
        else:
            names = (f"{namespace}:{role['name']}",)
            meant, place = _any_match(users.roles, names), "" if _any_match(named, names) else namespace
        for subject in (binding.get("subjects") or ()) if meant else ():
            name = subject["name"]
            if subject["kind"] == "ServiceAccount":
                name = f"system:serviceaccount:{subject.get('namespace') or namespace}:{name}"
            (groups if subject["kind"] == "Group" else usernames).setdefault(place, set()).add(name)
    return _People(users, usernames, groups)


def _any_match(patterns: Sequence[str], names: Sequence[str]) -> bool:
    for pattern in patterns:
        for name in names:
            if wildcard.matches(pattern, name):
                return True
    return False


async def keep_exclusions(
    client: Client, settings: SettingsWatch, use: Callable[[Exclusions | None], None]
) -> None:
    """Hand over the exclusions on each change. Role bindings are watched only while a setting names a role."""
    mirrors: list[Mirror] = []
    running: list[asyncio.Task[None]] = []
    stale = asyncio.Event()

    def publish() -> None:
        known = mirrors and all(mirror.synced.is_set() for mirror in mirrors)
        current = settings.current
        # Until the bindings are known, anyone might hold a role that is never excluded.
        if not known and (current.included.roles or current.included.cluster_roles):
            current = replace(current, excluded=Users())
        use(exclusions_of(current, [binding for mirror in mirrors for binding in mirror.objects()]))

    def settings_changed() -> None:
        publish()  # At once, so that the first review is already filtered.
        stale.set()

    settings.listen(settings_changed)
    async with asyncio.TaskGroup() as tasks:
        while True:
            await stale.wait()
            stale.clear()
            if needs_bindings(settings.current) and not mirrors:
                kinds = (ROLE_BINDINGS, CLUSTER_ROLE_BINDINGS)
                mirrors += [
                    Mirror(client, Selection(kind), lambda *_: stale.set(), on_sync=stale.set)
                    for kind in kinds
                ]
                running += [tasks.create_task(mirror.run()) for mirror in mirrors]
            elif not needs_bindings(settings.current):
                mirrors.clear()
                while running:
                    running.pop().cancel()
            publish()
