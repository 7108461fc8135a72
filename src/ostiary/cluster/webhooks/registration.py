"""Keeps the webhook configurations in line with the policies. Only the leader runs it."""

import asyncio
import base64
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec import Struct

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.installation import MANAGED, Installation
from ostiary.cluster.reconcile import reconcile
from ostiary.cluster.settings import Settings
from ostiary.cluster.webhooks.configuration import (
    WebhookPlan,
    conditions_of,
    policy_webhook,
    resource_webhooks,
)
from ostiary.cluster.webhooks.coverage import KindResolver
from ostiary.cluster.webhooks.needs import Needs
from ostiary.cluster.webhooks.proof_paths import hiding_proofs
from ostiary.cluster.webhooks.proofs import PathProofs
from ostiary.ir.selection import PHASES
from ostiary.ir.summary import PolicySummary
from ostiary.kube.client import Client
from ostiary.kube.discovery import Served
from ostiary.kube.mirror import Mirror, named
from ostiary.kube.resources import CLUSTER_ROLES, SERVICES, VALIDATING_WEBHOOKS
from ostiary.kube.transport import ApiError
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject, dig

log = logging.getLogger(__name__)

_RESYNC_SECONDS = 30
_ECHO_SECONDS = 1
_NO_ROOM = (
    "the webhook configuration has no room for more policies whose match conditions only the API server "
    "can test; move spec.webhookConfiguration.matchConditions into the rules' celPreconditions"
)


class Wanted(Struct, frozen=True):
    """The state to register."""

    loaded: list[Loaded]
    settings: Settings
    policy_kinds: list[ApiResource]
    authorities: frozenset[str]  # PEM
    proofs: PathProofs


async def refused_conditions(client: Client, installation: Installation, conditions: list[JsonObject]) -> str:
    """Why the API server would not take these match conditions, by a dry run; or nothing."""
    webhook = policy_webhook(installation, ()) | {"name": "trial.ostiary.svc", "matchConditions": conditions}
    body = _configuration(VALIDATING_WEBHOOKS, installation.policy_webhooks, [webhook])
    try:
        await client.apply(VALIDATING_WEBHOOKS, body, manager="ostiary-trial", dry_run=True)
    except ApiError as error:
        if error.status != 422 and "duplicate entries" not in str(error):
            raise
        return f"the API server refuses its match conditions: {str(error).split(' is invalid: ', 1)[-1]}"
    return ""


class _Configuration:
    """One of our objects. Whatever anyone else does to its webhooks is undone."""

    def __init__(self, client: Client, resource: ApiResource, name: str, wake: Callable[[], None]) -> None:
        self._client, self._resource, self._name = client, resource, name
        self._written: tuple[JsonObject, object] | None = None
        self._heard = asyncio.Event()

        def changed(_old: JsonObject | None, new: JsonObject | None) -> None:
            self._heard.set()
            if self._written is None or _revision(new) != self._written[1]:
                wake()

        self.mirror = Mirror(client, named(resource, name), changed, _only_metadata)

    async def keep(self, webhooks: list[JsonObject], metadata: JsonObject) -> None:
        wanted = _configuration(self._resource, self._name, webhooks, metadata)
        if self._written == (wanted, _revision(self.mirror.get(self._name))):
            return
        stored = await self._client.get(self._resource, self._name)
        if self._written == (wanted, _revision(stored)):
            return
        if stored is None:
            stored = await self._client.apply(self._resource, wanted)
        else:
            kept = {
                key: (stored["metadata"].get(key) or {}) | metadata[key] for key in ("labels", "annotations")
            }
            body = wanted | {"metadata": stored["metadata"] | metadata | kept}
            stored = await self._client.replace(self._resource, body)
        self._written = wanted, _revision(stored)
        # The API server learns of its webhooks by a watch too, so ours tells when it has had the chance.
        with suppress(TimeoutError):
            async with asyncio.timeout(_ECHO_SECONDS):
                while _revision(self.mirror.get(self._name)) != _revision(stored):
                    self._heard.clear()
                    await self._heard.wait()


class Registration:
    """`registered` holds the revisions whose requests the API server has been told to send."""

    def __init__(
        self,
        client: Client,
        installation: Installation,
        wanted: Callable[[], Wanted],
        on_change: Callable[[], None],
    ) -> None:
        self.registered: frozenset[str] = frozenset()
        self.refused: dict[PolicyRef, str] = {}
        self.problem = ""
        self._client, self._installation = client, installation
        self._wanted, self._on_change = wanted, on_change
        self._flag = asyncio.Event()
        self._kinds_changed = False
        self._trusted_since: dict[str, float] = {}
        self._verdicts: dict[tuple[tuple[str, str], ...], str] = {}
        self._needs: tuple[list[Served], Needs] | None = None
        self._validating, self._mutating, self._policies = (
            _Configuration(client, resource, name, self.wake)
            for resource, name in installation.configurations
        )

    def wake(self) -> None:
        self._flag.set()

    def kinds_changed(self) -> None:
        self._kinds_changed = True
        self._flag.set()

    def registered_for(self, authority: str) -> float:
        """For how many seconds the API server has had this CA."""
        return time.monotonic() - self._trusted_since.get(authority, float("inf"))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for configuration in (self._validating, self._mutating, self._policies):
                tasks.create_task(configuration.mirror.run())
            await reconcile("registering the webhooks", self._flag, self._step)

    async def _step(self) -> float:
        # Discovery follows a CRD by a moment, so it is read once more after each change.
        again, self._kinds_changed = self._kinds_changed, False
        try:
            await self._register()
            self.problem = ""
        except OstiaryError as error:
            cause = hiding_proofs(str(error))  # The API server quotes a path that it refuses.
            self.problem = f"the webhooks could not be registered: {cause}"
            if cause != str(error):
                raise OstiaryError(cause) from None
            raise
        finally:
            self._on_change()
        return 0.5 if again else _RESYNC_SECONDS

    async def _check_service(self) -> None:
        """Webhooks that lead nowhere would block the cluster. Checked before the first registration."""
        where = self._installation
        if where.url or self._trusted_since:
            return
        try:
            exists = await self._client.get(SERVICES, where.name, where.namespace) is not None
        except ApiError as error:
            if error.status != 403:
                raise
            return
        if not exists:
            raise OstiaryError(
                f"there is no Service {where.namespace}/{where.name}; create it, or pass --webhook-url"
            )

    async def _register(self) -> None:
        await self._check_service()
        await self._client.discovery.refresh()
        served = await self._client.discovery.served()
        if self._needs is None or self._needs[0] is not served:
            self._needs = served, Needs(KindResolver(served))
        installation, wanted = self._installation, self._wanted()
        bundle = _bundle(wanted.authorities)
        bundle_bytes = sum(map(len, wanted.authorities))
        plan = WebhookPlan(installation, wanted.settings, self._needs[1], wanted.proofs.current, bundle_bytes)
        validating, mutating = await self._resource_webhooks(plan, wanted.loaded)
        metadata = {
            "labels": wanted.settings.webhook_labels | MANAGED,
            "annotations": wanted.settings.webhook_annotations | wanted.proofs.annotations(),
            "ownerReferences": await self._owner_references(),
        }
        # In shadow mode another engine is in charge, and has its own say about its policies.
        checks = (
            [] if installation.shadow else [policy_webhook(installation, wanted.policy_kinds, plan.proof)]
        )
        await self._validating.keep(_trusting(validating, bundle), metadata)
        await self._mutating.keep(_trusting(mutating, bundle), metadata)
        await self._policies.keep(_trusting(checks, bundle), metadata)
        self.registered = frozenset(each.revision for each in wanted.loaded)
        now = time.monotonic()
        self._trusted_since = {each: self._trusted_since.get(each, now) for each in wanted.authorities}

    async def _resource_webhooks(self, plan: WebhookPlan, loaded: list[Loaded]) -> list[list[JsonObject]]:
        policies = [each.summary for each in loaded if each.summary]
        both = [resource_webhooks(plan, webhook, policies) for webhook in PHASES]
        refused = await self._try_conditions([policy for each in both for policy in each.own], plan.settings)
        if refused:
            both = [resource_webhooks(plan, webhook, policies, frozenset(refused)) for webhook in PHASES]
        self.refused = refused | {policy.ref: _NO_ROOM for each in both for policy in each.left_out}
        return [each.entries for each in both]

    async def _try_conditions(
        self, policies: list[PolicySummary], settings: Settings
    ) -> dict[PolicyRef, str]:
        """One policy's conditions must not make the API server refuse the configuration for all."""
        verdicts, refused = {}, {}
        for policy in policies:
            conditions = [*settings.match_conditions, *conditions_of(policy)]
            key = tuple((each["name"], each["expression"]) for each in conditions)
            if key not in self._verdicts:
                self._verdicts[key] = await refused_conditions(self._client, self._installation, conditions)
            verdicts[key] = self._verdicts[key]
            if verdicts[key]:
                refused[policy.ref] = verdicts[key]
        self._verdicts = verdicts
        return refused

    async def _owner_references(self) -> list[JsonObject]:
        name = self._installation.owner
        if not name:
            return []
        owner = await self._client.get(CLUSTER_ROLES, name)
        if owner is None:
            raise OstiaryError(f'their owner, the ClusterRole "{name}", does not exist')
        identity = {"apiVersion": CLUSTER_ROLES.api_version, "kind": CLUSTER_ROLES.kind}
        return [identity | {"name": name, "uid": owner["metadata"]["uid"]}]


def _configuration(
    resource: ApiResource, name: str, webhooks: list[JsonObject], metadata: JsonObject | None = None
) -> JsonObject:
    identity = {"apiVersion": resource.api_version, "kind": resource.kind}
    return identity | {"metadata": {"name": name, **(metadata or {})}, "webhooks": webhooks}


def _bundle(authorities: Iterable[str]) -> str:
    return base64.b64encode("".join(each.strip() + "\n" for each in sorted(authorities)).encode()).decode()


def _trusting(webhooks: list[JsonObject], bundle: str) -> list[JsonObject]:
    return [each | {"clientConfig": each["clientConfig"] | {"caBundle": bundle}} for each in webhooks]


def _only_metadata(configuration: JsonObject) -> JsonObject:
    return {"metadata": {key: configuration["metadata"].get(key) for key in ("name", "uid", "generation")}}


def _revision(configuration: JsonObject | None) -> object:
    return dig(configuration, "metadata", "uid"), dig(configuration, "metadata", "generation")
