"""Works out the resource webhooks from the cluster's policies, as a leader would."""

import base64

from ostiary.cluster.break_glass.lifts import Lifts, LiftState, policy_name, with_lifts
from ostiary.cluster.enforced import Loaded
from ostiary.cluster.planner import PlannedWebhooks, Wanted, WebhookPlanner
from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.cluster.replicas import revision_of
from ostiary.cluster.screen.printed import PrintedUnit
from ostiary.cluster.screen.printing import print_unit
from ostiary.cluster.settings import Settings, read_settings
from ostiary.cluster.webhooks.leader_flags import LeaderFlags
from ostiary.cluster.webhooks.proofs import read_proofs
from ostiary.dialects.units import Unit
from ostiary.documents.fields import suggest
from ostiary.ir.policy import Policy, PolicyException
from ostiary.ir.summary import summarize
from ostiary.kube.client import Client
from ostiary.kube.resources import CONFIG_MAPS
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject, dig
from ostiary.tools.installed.serving import as_served


class StandInLeader:
    """It reads the cluster anew for each plan, and compiles each revision once."""

    def __init__(self, client: Client, flags: LeaderFlags) -> None:
        self._client, self._flags = client, flags
        self._planner = WebhookPlanner(client, flags.installation, self._print)
        self._compiled: dict[str, Policy | PolicyException | None] = {}  # by revision

    async def find_policy(self, target: str) -> str:
        """Its name as lifts store it. The kind may be typed in any case."""
        policies, _ = await self._read()
        names = [policy_name(unit.ref) for unit in policies.units() if not unit.is_exception]
        if found := next((name for name in names if name.lower() == target.lower()), None):
            return found
        hint = suggest(target, names) or "."
        raise OstiaryError(
            f"Ostiary enforces no policy {target}{hint} If it was deleted while no replica ran, "
            "`ostiary break-glass --refresh` takes it out of the webhooks."
        )

    async def plan(self, lifts: Lifts, configurations: list[JsonObject]) -> PlannedWebhooks:
        """The proof and the CAs stay those that are registered, which the replicas know."""
        policies, settings = await self._read()
        loaded = [self._load(unit) for unit in with_lifts(policies.units(), lifts)]
        bundles = {
            dig(webhook, "clientConfig", "caBundle") or ""
            for each in configurations
            for webhook in each.get("webhooks") or ()
        }
        authorities = frozenset(base64.b64decode(each).decode() for each in bundles if each)
        proofs, kinds = read_proofs(configurations[0]), policies.resources()
        wanted = Wanted(loaded, settings, kinds, authorities, proofs, lifts=LiftState(lifts, lifts))
        return await self._planner.plan(wanted)

    async def _read(self) -> tuple[PolicyWatch, Settings]:
        where, source = self._flags.installation, self._flags.source
        config_map = await self._client.get(CONFIG_MAPS, where.name, where.namespace)
        settings = read_settings(config_map) if config_map else Settings()
        policies = PolicyWatch(self._client, source.exception_namespaces, source.gatekeeper)
        await policies.read_once(settings.excluded_policies)
        return policies, settings

    def _load(self, unit: Unit) -> Loaded:
        revision = revision_of(unit, unit.digest())
        if revision not in self._compiled:
            self._compiled[revision] = as_served(unit)
        product = self._compiled[revision]
        return Loaded(unit, revision, summarize(product) if isinstance(product, Policy) else None)

    async def _print(self, unit: Unit) -> PrintedUnit:
        try:
            return print_unit(self._compiled[revision_of(unit, unit.digest())])
        except Exception:  # As in a worker: its requests then go to the gateway.
            return PrintedUnit()
