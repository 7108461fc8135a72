"""The steps that remove Ostiary, running or not, without refusing a write."""

from collections.abc import Awaitable, Callable

from ostiary.cluster.installation import Installation
from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.cluster.replicas import replica_selection
from ostiary.cluster.status.farewell import withdraw_readiness, withdrawn_status
from ostiary.kube.client import Client
from ostiary.kube.resources import (
    CLUSTER_ROLE_BINDINGS,
    CLUSTER_ROLES,
    DEPLOYMENTS,
    LEASES,
    SECRETS,
    SERVICE_ACCOUNTS,
)
from ostiary.model.kinds import ApiResource
from ostiary.tools.adopting.deployments import annotations_of, name_of
from ostiary.tools.adopting.switching.helm import HelmRelease, printed_command
from ostiary.tools.adopting.switching.steps import SwitchChange
from ostiary.tools.adopting.switching.switch import settle

_Named = tuple[ApiResource, str]


def removal_steps(client: Client, helm: HelmRelease) -> list[SwitchChange]:
    where = helm.where
    by_hand = "remove Ostiary's release from what is synced"

    async def is_helms() -> bool:
        gateway = await client.get(DEPLOYMENTS, where.name, where.namespace)
        return "meta.helm.sh/release-name" in annotations_of(gateway or {})

    async def registered() -> list[_Named]:
        # The leader registers nothing without the role that owns its webhooks, and writes no status without the other.
        roles = [(CLUSTER_ROLES, f"{where.name}:{role}") for role in ("farewell", "gateway")]
        webhooks = await _existing(client, where, list(where.configurations))
        return roles + webhooks if webhooks else []

    async def running() -> list[_Named]:
        return await _existing(
            client, where, [(DEPLOYMENTS, where.name), (DEPLOYMENTS, f"{where.name}-controller")]
        )

    async def is_installed() -> bool:
        return bool(await running())

    async def uninstall() -> None:
        await settle()
        if await is_helms():
            helm.uninstall()
        for kind, name in await running():
            await client.delete(kind, name, where.namespace)

    async def advice() -> str:
        return by_hand

    words = ["ostiary", "uninstall", "--namespace", where.namespace, "--name", where.name]
    tidy = f"run `{printed_command(words, helm.context)}`"
    return [
        _deleting(client, where, "Delete Ostiary's webhook configurations", registered, by_hand),
        SwitchChange(
            f"Uninstall the release {where.namespace}/{where.name}; CRDs, policies and generated objects stay",
            is_installed,
            uninstall,
            advice,
        ),
        _deleting(
            client,
            where,
            "Delete the account, role, certificate and Leases that it leaves",
            lambda: _leftovers(client, where),
            tidy,
        ),
    ]


def withdrawing(client: Client, excluded_policies: tuple[str, ...], *, gatekeeper: bool) -> SwitchChange:
    """For an installation whose replicas were not there to do it."""
    watch = PolicyWatch(client, ["*"], gatekeeper)

    async def is_needed() -> bool:
        await watch.read_once(excluded_policies)
        return any(map(withdrawn_status, watch.documents()))

    async def advice() -> str:
        return "run `ostiary uninstall`"

    return SwitchChange(
        "Mark the policies as not ready", is_needed, lambda: withdraw_readiness(client, watch), advice
    )


def _deleting(
    client: Client,
    where: Installation,
    intent: str,
    find: Callable[[], Awaitable[list[_Named]]],
    by_hand: str,
) -> SwitchChange:
    async def is_needed() -> bool:
        return bool(await find())

    async def make() -> None:
        for kind, name in await find():
            await client.delete(kind, name, where.namespace)

    async def advice() -> str:
        return by_hand

    return SwitchChange(intent, is_needed, make, advice)


async def _existing(client: Client, where: Installation, named: list[_Named]) -> list[_Named]:
    return [(kind, name) for kind, name in named if await client.get(kind, name, where.namespace)]


async def _leftovers(client: Client, where: Installation) -> list[_Named]:
    named = [(CLUSTER_ROLE_BINDINGS, f"{where.name}:farewell"), (CLUSTER_ROLES, f"{where.name}:farewell")]
    named += [
        (SECRETS, where.secret),
        *((LEASES, f"{where.name}-{job}") for job in ("serve", "controller", "progress")),
    ]
    ours = f"app.kubernetes.io/name=ostiary,app.kubernetes.io/instance={where.name}"
    for kind, labels in ((SERVICE_ACCOUNTS, ours), (LEASES, replica_selection(where).labels)):
        named += [(kind, name_of(each)) for each in await client.list(kind, where.namespace, labels=labels)]
    return await _existing(client, where, named)
