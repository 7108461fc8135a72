"""What a check has to say, and what all checks are given."""

from enum import StrEnum

from msgspec import Struct

from ostiary.cluster.installation import Installation
from ostiary.cluster.policy_watch import is_watched
from ostiary.kube.client import Client
from ostiary.kube.resources import VALIDATING_WEBHOOKS
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject, dig


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class DoctorFinding(Struct, frozen=True):
    level: Level
    text: str
    remedy: str = ""


class Patient(Struct, frozen=True):
    client: Client
    installation: Installation
    user: str  # who `serve` runs as, when no Deployment tells
    context: str | None = None  # of the kubeconfig, if one was named

    async def configurations(self) -> dict[str, JsonObject | None]:
        """The webhook configurations, by the names that kubectl takes."""
        names = self.installation.configurations
        return {f"{kind.kind.lower()}/{name}": await self.client.get(kind, name) for kind, name in names}

    async def webhooks(self) -> list[JsonObject]:
        found = (await self.configurations()).values()
        return [webhook for each in found if each for webhook in each.get("webhooks") or ()]

    async def policy_kinds(self) -> list[ApiResource]:
        """The kinds that the gateway watches. Its webhook for policies tells whether Gatekeeper's are."""
        checks = await self.client.get(VALIDATING_WEBHOOKS, self.installation.policy_webhooks)
        webhooks = dig(checks, "webhooks") or ()
        groups = {
            group for each in webhooks for rule in each.get("rules") or () for group in rule["apiGroups"]
        }
        return [
            each.resource
            for each in await self.client.discovery.served()
            if each.preferred
            and is_watched(
                f"{each.resource.plural}.{each.resource.group}", gatekeeper=each.resource.group in groups
            )
        ]

    @property
    def see_logs(self) -> str:
        return f"kubectl -n {self.installation.namespace} logs deployment/{self.installation.name}"
