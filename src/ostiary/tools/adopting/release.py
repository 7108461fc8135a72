"""Ostiary's own installation, as the switch sees it."""

from datetime import UTC, datetime

from msgspec import Struct

from ostiary.cluster.installation import Installation
from ostiary.cluster.policy_watch import PolicySource
from ostiary.cluster.replicas import ReplicaStatus, live_replicas
from ostiary.cluster.settings import Settings, read_settings
from ostiary.dialects.units import DIALECTS, EXCEPTION_KIND
from ostiary.kube.client import Client
from ostiary.kube.resources import CONFIG_MAPS, DEPLOYMENTS
from ostiary.model.values import JsonObject
from ostiary.tools.adopting.deployments import ContainerFlags
from ostiary.tools.adopting.old_engine import GATEKEEPER, KYVERNO, OldEngine

# The entries of `excludePolicies` that leave all of Kyverno's to it.
KYVERNOS_POLICIES = sorted(
    {
        f"{kind}/*"
        for group, (_, kinds) in DIALECTS.items()
        for kind in kinds
        if group.endswith("kyverno.io") and kind != EXCEPTION_KIND
    }
)


class Release(Struct, frozen=True):
    gateway: JsonObject
    controller: JsonObject | None
    source: PolicySource
    settings: Settings
    replicas: list[ReplicaStatus]

    @property
    def is_shadow(self) -> bool:
        return ContainerFlags(self.gateway).is_on("shadow")

    def serves(self, engine: OldEngine) -> bool:
        """Whether it reads this engine's policies at all."""
        if engine.name == GATEKEEPER:
            return self.source.gatekeeper
        return engine.name == KYVERNO and not set(KYVERNOS_POLICIES) <= set(self.settings.excluded_policies)


async def find_release(client: Client, where: Installation, *, with_settings: bool = True) -> Release | None:
    """Raises InputError for settings that cannot be read."""
    gateway = await client.get(DEPLOYMENTS, where.name, where.namespace)
    if gateway is None:
        return None
    flags = ContainerFlags(gateway)
    namespaces = tuple(flags.every("exception-namespace") or [where.namespace])
    config_map = await client.get(CONFIG_MAPS, where.name, where.namespace) if with_settings else None
    return Release(
        gateway,
        await client.get(DEPLOYMENTS, f"{where.name}-controller", where.namespace),
        PolicySource(namespaces, not flags.is_on("no-gatekeeper")),
        read_settings(config_map) if config_map else Settings(),
        await live_replicas(client, where, datetime.now(UTC)),
    )
