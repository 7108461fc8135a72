"""Works out the webhooks of the three configurations. It asks the API server, and writes nothing."""

import asyncio
import base64
import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ostiary.cluster.break_glass.lifts import LiftState
from ostiary.cluster.break_glass.namespaces import sparing
from ostiary.cluster.enforced import Loaded
from ostiary.cluster.installation import Installation
from ostiary.cluster.screen.duties import Duty
from ostiary.cluster.screen.fitting import ScreenPlan, screened_webhooks
from ostiary.cluster.screen.print_queue import Printer, PrintQueue
from ostiary.cluster.screen.probe import digest_of, probe_webhook
from ostiary.cluster.screen.screening import ScreenKnowledge
from ostiary.cluster.screen.standing import standing_of
from ostiary.cluster.settings import Settings
from ostiary.cluster.webhooks.configuration import (
    ResourceWebhooks,
    WebhookPlan,
    conditions_of,
    policy_webhook,
    resource_webhooks,
)
from ostiary.cluster.webhooks.coverage import KindResolver
from ostiary.cluster.webhooks.needs import Needs
from ostiary.cluster.webhooks.proofs import PathProofs
from ostiary.cluster.webhooks.trials import refusal_of, refused_conditions
from ostiary.dialects.status import ScreenStanding
from ostiary.ir.summary import PolicySummary
from ostiary.kube.client import Client
from ostiary.kube.discovery import Served
from ostiary.model.kinds import ApiResource
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject

_NO_ROOM = (
    "the webhook configuration has no room for more policies whose match conditions only the API server "
    "can test; move spec.webhookConfiguration.matchConditions into the rules' celPreconditions"
)
_REFUSED_TOGETHER = "the API server refuses the screens when they are joined"


class Wanted(Struct, frozen=True):
    """The state to register."""

    loaded: list[Loaded]
    settings: Settings
    policy_kinds: list[ApiResource]
    authorities: frozenset[str]  # PEM
    proofs: PathProofs
    recording: bool = False
    edits: frozenset[str] = frozenset()  # of policies, which replicas are about to admit
    lifts: LiftState = LiftState()  # as they were when the policies were loaded
    annotations: dict[str, str] = {}  # of our own, besides the proofs and the lifts

    def fingerprint(self) -> str:
        """Of all that decides which writes the webhooks must send. No exception does."""
        revisions = frozenset(each.revision for each in self.loaded if each.summary)
        parts = (
            revisions,
            self.settings.data,
            self.authorities,
            self.recording,
            self.lifts.honoured,
            self.annotations,
        )
        return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:16]


class PlannedWebhooks(NamedTuple):
    validating: list[JsonObject]
    mutating: list[JsonObject]
    policies: list[JsonObject]
    refused: dict[PolicyRef, str]  # why a policy is not registered as it asks
    screens: dict[PolicyRef, ScreenStanding | None]
    digest: str  # of the validating webhooks; empty while the screen is off


class _LaidOut(NamedTuple):
    validating: ResourceWebhooks
    mutating: ResourceWebhooks
    unscreened: dict[PolicyRef, str]  # what kept a policy's screen out


class WebhookPlanner:
    def __init__(self, client: Client, installation: Installation, printer: Printer) -> None:
        self._client, self._installation = client, installation
        self.prints = PrintQueue(printer)
        self._screening = ScreenKnowledge(client, installation, self.prints)
        self._last: dict[bool, tuple[object, _LaidOut]] = {}  # by whether policies were being edited
        self._standings: dict[PolicyRef, tuple[object, ScreenStanding | None]] = {}
        self._verdicts: dict[tuple[tuple[str, str], ...], str] = {}
        self._needs: tuple[list[Served], Needs] | None = None

    def defer_printing(self, wanted: Wanted) -> frozenset[str]:
        """If many revisions are new, plans go without their screens until `prints` has them. Returns those."""
        if _why_off(self._installation, wanted.proofs.current):
            return frozenset()
        self.prints.defer(wanted.loaded)
        return frozenset(self.prints.waiting)

    async def plan(self, wanted: Wanted, *, try_screens: bool = True) -> PlannedWebhooks:
        """Without `try_screens` it is quicker, and the API server may refuse the result."""
        installation, proof = self._installation, wanted.proofs.current
        bundle_bytes = sum(map(len, wanted.authorities))
        plan = WebhookPlan(installation, wanted.settings, await self._current_needs(), proof, bundle_bytes)
        off = _why_off(installation, proof)
        screen = None if off else await self._screen(plan, wanted)
        policies = [each.summary for each in wanted.loaded if each.summary]
        validating, mutating, unscreened = await self._webhooks(plan, screen, policies)
        refused = await self._try_conditions([*validating.own, *mutating.own], plan.settings)
        if refused:
            validating, mutating, unscreened = await self._webhooks(plan, screen, policies, refused)
        if screen and try_screens and await self._is_refused(validating):
            await self._screening.find_refused(plan.needs.coverage, wanted.loaded, screen.duties)
            whole = await self._screen(plan, wanted)
            # Should the rest be refused together, tenants' screens go, and then all.
            for screen in (whole, replace(whole, screens_tenants=False), None):
                validating, mutating, unscreened = await self._webhooks(plan, screen, policies, refused)
                if screen is None or not await self._is_refused(validating):
                    break
        screens = {
            policy.ref: self._standing(policy, screen.duties[policy.ref], unscreened.get(policy.ref, ""))
            if screen
            else self._standing(policy, (), off or _REFUSED_TOGETHER)
            for policy in policies
        }
        for gone in self._standings.keys() - screens.keys():
            del self._standings[gone]
        validators, mutators = (
            sparing(each.entries, installation, wanted.lifts.honoured) for each in (validating, mutating)
        )
        digest = "" if off else digest_of(validators)
        # In shadow mode another engine is in charge, and has its own say about its policies.
        checks = [] if installation.shadow else [policy_webhook(installation, wanted.policy_kinds, proof)]
        checks += [probe_webhook(installation, proof, digest)] if digest else []
        bundle = _bundle(wanted.authorities)
        return PlannedWebhooks(
            _trusting(validators, bundle),
            _trusting(mutators, bundle),
            _trusting(checks, bundle),
            refused | {policy.ref: _NO_ROOM for each in (validating, mutating) for policy in each.left_out},
            screens,
            digest,
        )

    async def _webhooks(
        self,
        plan: WebhookPlan,
        screen: ScreenPlan | None,
        policies: list[PolicySummary],
        refused: Iterable[PolicyRef] = (),
    ) -> _LaidOut:
        """One change asks for several plans, as replicas tell of it, and most come out as the last did."""
        has_edits = bool(screen and screen.edited)
        if screen and has_edits:
            unedited = await self._webhooks(plan, replace(screen, edited=frozenset()), policies, refused)
            if not screen.edits_need_opening(unedited.unscreened):
                return unedited
        inputs, last = (plan, screen, policies, frozenset(refused)), self._last.get(has_edits)
        if last is None or last[0] != inputs:
            # Joining hundreds of rules takes too long for the loop that answers reviews.
            last = self._last[has_edits] = inputs, await asyncio.to_thread(_lay_out, *inputs)
        return last[1]

    def _standing(
        self, policy: PolicySummary, duties: Sequence[Duty], unscreened: str
    ) -> ScreenStanding | None:
        inputs, last = (policy, duties, unscreened), self._standings.get(policy.ref)
        if last is None or last[0] != inputs:
            last = self._standings[policy.ref] = inputs, standing_of(*inputs)
        return last[1]

    async def _current_needs(self) -> Needs:
        await self._client.discovery.refresh()
        served = await self._client.discovery.served()
        if self._needs is None or self._needs[0] is not served:
            self._needs = served, Needs(KindResolver(served))
        return self._needs[1]

    async def _screen(self, plan: WebhookPlan, wanted: Wanted) -> ScreenPlan:
        duties = await self._screening.duties(plan.needs, wanted.loaded, wanted.recording)
        edited = frozenset(
            each.unit.ref
            for each in wanted.loaded
            if wanted.edits and each.summary and not wanted.edits.isdisjoint(each.version_names)
        )
        return ScreenPlan(duties, edited)

    async def _is_refused(self, webhooks: ResourceWebhooks) -> bool:
        return bool(await refusal_of(self._client, self._installation, webhooks.entries))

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


def _lay_out(
    plan: WebhookPlan,
    screen: ScreenPlan | None,
    policies: list[PolicySummary],
    unconditional: frozenset[PolicyRef],
) -> _LaidOut:
    mutating = resource_webhooks(plan, "mutate", policies, unconditional)
    if screen is None:
        return _LaidOut(resource_webhooks(plan, "validate", policies, unconditional), mutating, {})
    validating, unscreened = screened_webhooks(plan, screen, policies, unconditional)
    return _LaidOut(validating, mutating, unscreened)


def _why_off(installation: Installation, proof: str) -> str:
    if not installation.screen:
        return "the screen is switched off"
    if installation.shadow:
        return "a shadow judges every write"
    return "" if proof else "a replica of the first release still runs"


def _bundle(authorities: Iterable[str]) -> str:
    return base64.b64encode("".join(each.strip() + "\n" for each in sorted(authorities)).encode()).decode()


def _trusting(webhooks: list[JsonObject], bundle: str) -> list[JsonObject]:
    return [each | {"clientConfig": each["clientConfig"] | {"caBundle": bundle}} for each in webhooks]
