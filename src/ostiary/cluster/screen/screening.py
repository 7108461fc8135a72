"""The leader's knowledge of the screen: what the workers printed, and what the API server refuses."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.installation import Installation
from ostiary.cluster.matched import is_reported, wants_reports
from ostiary.cluster.scan_rights import ScanRights
from ostiary.cluster.screen.duties import Audience, Duty, duties_of
from ostiary.cluster.screen.hooks import joined, routes_in
from ostiary.cluster.screen.print_queue import PrintQueue
from ostiary.cluster.screen.printed import PrintedUnit
from ostiary.cluster.webhooks.coverage import KindResolver
from ostiary.cluster.webhooks.label_sets import ANY_LABELS
from ostiary.cluster.webhooks.needs import Needs
from ostiary.cluster.webhooks.trials import refused_conditions
from ostiary.ir.match import EVERYTHING, Match
from ostiary.ir.policy import Exempted
from ostiary.ir.summary import Phase, PolicySummary
from ostiary.kube.client import Client
from ostiary.kube.transport import ApiError
from ostiary.model.result import Action, PolicyRef
from ostiary.model.wildcard import has_wildcard

_MOST_QUOTED = 300
_RIGHTS_SECONDS = 25
_MOST_EXCEPTIONS = 100  # Past this, a policy's exceptions count as one that covers all its requests.
_UNPRINTED = PrintedUnit()


class _KnownDuties(NamedTuple):
    """A policy's duties, and all that they depend on besides its revision."""

    inputs: tuple[Needs, PrintedUnit, Audience]
    duties: list[Duty]


class ScreenKnowledge:
    def __init__(self, client: Client, installation: Installation, prints: PrintQueue) -> None:
        self._client, self._installation, self._prints = client, installation, prints
        user = "" if installation.observe_audits else installation.controller_user
        self._scan_rights = ScanRights(client, user, _RIGHTS_SECONDS) if user else None
        self._known: dict[str, _KnownDuties] = {}  # by revision
        self._audited: dict[tuple[Needs, str], set[tuple[str, str]]] = {}  # likewise
        # By revision and the rule's place: why it is refused, and what can stand for its match. None if taken.
        self._tried: dict[tuple[str, int], tuple[str, Match] | None] = {}

    async def duties(
        self, needs: Needs, loaded: list[Loaded], recording: bool
    ) -> dict[PolicyRef, list[Duty]]:
        """A rule that waits to be printed passes only what it does not match."""
        await self._prints.print_new(loaded)
        printed, scanned = dict(self._prints.printed), await self._scanned(needs, loaded)
        self._tried = {key: verdict for key, verdict in self._tried.items() if key[0] in printed}
        # Thousands of new policies take too long for the loop that answers reviews.
        return await asyncio.to_thread(self._duties, needs, loaded, printed, Audience((), scanned, recording))

    def _duties(
        self, needs: Needs, loaded: list[Loaded], printed: Mapping[str, PrintedUnit], everyone: Audience
    ) -> dict[PolicyRef, list[Duty]]:
        exceptions, known, found = _by_policy(printed.values()), {}, {}
        for each in loaded:
            if policy := each.summary:
                document, ref = each.unit.document, policy.ref
                audience = Audience(
                    [
                        *exceptions.get(ref.key, ()),
                        *exceptions.get(f"*/{ref.name}", ()),
                        *exceptions.get("*", ()),
                    ],
                    # The controller knows nothing of a policy that is served from a file.
                    everyone.scanned if wants_reports(document) and not document.file else (),
                    everyone.recording,
                )
                inputs, last = (
                    (needs, printed.get(each.revision, _UNPRINTED), audience),
                    self._known.get(each.revision),
                )
                if last is None or last.inputs != inputs:
                    duties = duties_of(needs, policy, *inputs[1:])
                    last = _KnownDuties(
                        inputs, [self._taken(each.revision, *placed) for placed in enumerate(duties)]
                    )
                known[each.revision], found[ref] = last, last.duties
        self._known = known
        return found

    async def find_refused(
        self, coverage: KindResolver, loaded: list[Loaded], duties: dict[PolicyRef, list[Duty]]
    ) -> None:
        """Try each new rule's screen alone, in a dry run. One that is refused falls back from now on."""
        known, self._known = self._known, {}
        for each in loaded:
            is_printed = each.revision in known and known[each.revision].inputs[1] is not _UNPRINTED
            for place, duty in enumerate(duties[each.summary.ref] if each.summary and is_printed else ()):
                if duty.enforced and (key := (each.revision, place)) not in self._tried:
                    self._tried[key] = await self._try(coverage, duty)

    async def _try(self, coverage: KindResolver, duty: Duty) -> tuple[str, Match] | None:
        routes = routes_in(coverage, (want.cell for want in duty.enforced if want.destination is None))

        async def refusal(tried: Duty) -> str:
            texts = joined((tried.screened(),), routes, ANY_LABELS) or ()
            conditions = [{"name": f"screen-{at}", "expression": text} for at, text in enumerate(texts)]
            return await refused_conditions(self._client, self._installation, conditions)

        if not (cause := await refusal(duty)):
            return None
        # The message quotes the whole expression before it gives the cause.
        cause = cause.rpartition("compilation failed: ")[2].partition("\n")[0][-_MOST_QUOTED:]
        reason = f"the API server refuses the screen of {duty.name or 'its rule'}: {cause}"
        return reason, duty.resources if await refusal(duty.fallen_back("")) else duty.match

    def _taken(self, revision: str, place: int, duty: Duty) -> Duty:
        refused = self._tried.get((revision, place))
        return replace(duty.fallen_back(refused[0]), match=refused[1]) if refused else duty

    async def _scanned(self, needs: Needs, loaded: list[Loaded]) -> set[tuple[str, str]]:
        """Of the resources that rules audit, those that the controller may scan."""
        if self._scan_rights is None:
            return set()
        audited = await asyncio.to_thread(self._all_audited, needs, loaded)
        try:
            return {
                (group, resource)
                for group, resource in audited
                for route in needs.coverage.routes(group, resource)[:1]
                if not route.subresource and is_reported(group, route.kind)
                if await self._scan_rights.may_scan(group, resource)
            }
        except ApiError:  # Under a policy for every kind, the question itself needs webhooks that work.
            return set()

    def _all_audited(self, needs: Needs, loaded: list[Loaded]) -> set[tuple[str, str]]:
        known = self._audited
        self._audited = {
            key: known[key] if key in known else _audited(needs, each.summary)
            for each in loaded
            if each.summary and (key := (needs, each.revision))
        }
        return set().union(*self._audited.values())


def _audited(needs: Needs, policy: PolicySummary) -> set[tuple[str, str]]:
    return {
        (want.cell.group, want.cell.resource)
        for rule in policy.rules
        if Phase.VALIDATE in rule.phases and Action.AUDIT in rule.actions
        for want in needs.of_rule("validate", policy, rule)
    }


def _by_policy(units: Iterable[PrintedUnit]) -> dict[str, list[PrintedUnit]]:
    """The exceptions, by the policies that they name. Wildcards other than for a namespace are under `*`."""
    alike: defaultdict[tuple[str, tuple[str, ...], bool], list[PrintedUnit]] = defaultdict(list)
    for unit in units:
        for each in unit.exempted:
            alike[each.policy, each.kinds, unit.scanned_alike].append(unit)
    found: dict[str, list[PrintedUnit]] = {}
    for (policy, kinds, scanned_alike), members in alike.items():
        if len(members) > _MOST_EXCEPTIONS:
            members = [PrintedUnit((), (Exempted(kinds, policy),), EVERYTHING, scanned_alike)]
        found.setdefault("*" if has_wildcard(policy.removeprefix("*/")) else policy, []).extend(members)
    return found
