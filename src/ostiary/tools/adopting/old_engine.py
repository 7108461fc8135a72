"""Finds Kyverno and Gatekeeper in a cluster, running or not."""

import re

from msgspec import Struct

from ostiary.cluster.installation import PREFIX
from ostiary.kube.client import Client
from ostiary.kube.resources import CONFIG_MAPS, DEPLOYMENTS, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from ostiary.kube.stored import labels_of
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject, dig, objects_in
from ostiary.tools.adopting.deployments import (
    ContainerFlags,
    environment_of,
    main_container,
    name_of,
    replicas_of,
)

KYVERNO, GATEKEEPER = "Kyverno", "Gatekeeper"
COMPONENT = "app.kubernetes.io/component"
MUTED = f"{PREFIX}muted"  # the label in the object selector of a webhook that is sent nothing
GROUP_ENDINGS = {KYVERNO: "kyverno.io", GATEKEEPER: "gatekeeper.sh"}

_DEPLOYMENTS = {
    KYVERNO: f"{COMPONENT} in (admission-controller,background-controller,cleanup-controller,reports-controller)",
    GATEKEEPER: "gatekeeper.sh/system=yes",
}
_CONFIGURATIONS = {KYVERNO: "webhook.kyverno.io/managed-by=kyverno", GATEKEEPER: "gatekeeper.sh/system=yes"}


class OldEngine(Struct, frozen=True):
    """As it was when it was read."""

    name: str
    deployments: list[JsonObject]
    judge: JsonObject  # the Deployment that answers reviews
    configurations: list[JsonObject]
    config_map: JsonObject | None = None  # Kyverno's

    @property
    def namespace(self) -> str:
        return str(self.judge["metadata"]["namespace"])

    @property
    def version(self) -> tuple[int, ...]:
        """The major and minor version in its image's tag. Empty if the tag has none."""
        found = re.search(r":v?(\d+)\.(\d+)[^/]*$", main_container(self.judge)["image"].partition("@")[0])
        return tuple(map(int, found.groups())) if found else ()

    @property
    def is_running(self) -> bool:
        return replicas_of(self.judge) > 0

    @property
    def is_stopped(self) -> bool:
        return not any(map(replicas_of, self.deployments))

    @property
    def enforces(self) -> bool:
        webhooks = self.resource_webhooks()
        return self.is_running and not (webhooks and all(map(is_muted, webhooks)))

    def resource_webhooks(self, kind: str = "") -> list[JsonObject]:
        """Those that run its policies, in the configurations of one kind or of both."""
        return [
            webhook
            for each in self.configurations
            if kind in ("", each["kind"])
            and (self.name != KYVERNO or name_of(each).startswith("kyverno-resource-"))
            for webhook in objects_in(each.get("webhooks"))
            if not webhook["name"].startswith("check-ignore-label.")
        ]

    def component(self, name: str) -> JsonObject | None:
        """One of Kyverno's controllers, such as `background`."""
        return _component(self.deployments, name)

    def owns(self, group: str) -> bool:
        return group.endswith(GROUP_ENDINGS[self.name])


def is_muted(webhook: JsonObject) -> bool:
    return any(
        each["key"] == MUTED for each in objects_in(dig(webhook, "objectSelector", "matchExpressions"))
    )


async def find_engines(client: Client) -> list[OldEngine]:
    return [engine for name in (KYVERNO, GATEKEEPER) if (engine := await find_engine(client, name))]


async def find_engine(client: Client, name: str) -> OldEngine | None:
    deployments = await client.list(DEPLOYMENTS, labels=_DEPLOYMENTS[name])
    if name == KYVERNO:  # Other programs have components of these names.
        deployments = [
            each for each in deployments if "KYVERNO_NAMESPACE" in environment_of(main_container(each))
        ]
    if len(namespaces := sorted({each["metadata"]["namespace"] for each in deployments})) > 1:
        raise OstiaryError(f"{name} runs in several namespaces ({', '.join(namespaces)}); keep one")
    judge = _component(deployments, "admission") if name == KYVERNO else _gatekeepers_judge(deployments)
    if judge is None:
        return None
    configurations = [
        each
        for kind in (VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS)
        for each in await client.list(kind, labels=_CONFIGURATIONS[name])
    ]
    config_map = None
    if name == KYVERNO:
        settings = environment_of(main_container(judge)).get("INIT_CONFIG") or "kyverno"
        config_map = await client.get(CONFIG_MAPS, settings, namespaces[0])
    return OldEngine(name, deployments, judge, configurations, config_map)


def choose_engine(engines: list[OldEngine], asked: str | None) -> OldEngine:
    fitting = [each for each in engines if asked in (None, each.name.lower())]
    if len(fitting) > 1:
        raise OstiaryError("the cluster has both engines; give --from kyverno or --from gatekeeper")
    if not fitting:
        wanted = asked.title() if asked else "Kyverno (1.10 or later) or Gatekeeper"
        raise OstiaryError(f"the cluster has no Deployment of {wanted}; check --context")
    return fitting[0]


def _component(deployments: list[JsonObject], name: str) -> JsonObject | None:
    return next(
        (each for each in deployments if labels_of(each).get(COMPONENT) == f"{name}-controller"), None
    )


def _gatekeepers_judge(deployments: list[JsonObject]) -> JsonObject | None:
    """With no --operation, it does them all."""
    judges = (
        each for each in deployments if "webhook" in (ContainerFlags(each).every("operation") or ["webhook"])
    )
    return next(judges, None)
