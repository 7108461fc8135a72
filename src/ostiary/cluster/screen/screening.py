"""The leader's knowledge of the screen: what the workers printed, and what the API server refuses."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeAlias

from msgspec.structs import replace

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.installation import Installation
from ostiary.cluster.matched import is_reported, wants_reports
from ostiary.cluster.scan_rights import ScanRights
from ostiary.cluster.screen.duties import Audience, Duty, duties_of
from ostiary.cluster.screen.hooks import joined, routes_in
from ostiary.cluster.screen.printed import PrintedUnit
from ostiary.cluster.webhooks.coverage import KindResolver
from ostiary.cluster.webhooks.label_sets import ANY_LABELS
from ostiary.cluster.webhooks.needs import Needs
from ostiary.cluster.webhooks.trials import refused_conditions
from ostiary.dialects.units import Unit
from ostiary.ir.match import Match
from ostiary.ir.summary import Phase
from ostiary.kube.client import Client
from ostiary.kube.transport import ApiError
from ostiary.model.result import Action, PolicyRef
from ostiary.model.wildcard import has_wildcard

Printer: TypeAlias = Callable[[Unit], Awaitable[PrintedUnit]]

_MOST_QUOTED = 300
_RIGHTS_SECONDS = 25


class ScreenKnowledge:
    def __init__(self, client: Client, installation: Installation, printer: Printer) -> None:
        self._client, self._installation, self._printer = client, installation, printer
        user = "" if installation.observe_audits else installation.controller_user
        self._scan_rights = ScanRights(client, user, _RIGHTS_SECONDS) if user else None
        self._printed: dict[str, PrintedUnit] = {}  # by revision
        # By revision and the rule's place: why it is refused, and what can stand for its match. None if taken.
        self._tried: dict[tuple[str, int], tuple[str, Match] | None] = {}

    async def duties(
        self, needs: Needs, loaded: list[Loaded], recording: bool
    ) -> dict[PolicyRef, list[Duty]]:
        for each in loaded:
            if each.revision not in self._printed:
                self._printed[each.revision] = await self._printer(each.unit)
        self._printed = printed = {each.revision: self._printed[each.revision] for each in loaded}
        self._tried = {key: verdict for key, verdict in self._tried.items() if key[0] in printed}
        exceptions, scanned = _by_policy(printed.values()), await self._scanned(needs, loaded)
        found = {}
        for each in loaded:
            if policy := each.summary:
                document = each.unit.document
                audience = Audience(
                    [*exceptions[policy.ref.key], *exceptions["*"]],
                    # The controller knows nothing of a policy that is served from a file.
                    scanned if wants_reports(document) and not document.file else (),
                    recording,
                )
                duties = duties_of(needs, policy, printed[each.revision], audience)
                found[policy.ref] = [self._taken(each.revision, *placed) for placed in enumerate(duties)]
                await asyncio.sleep(0)  # This loop answers reviews too.
        return found

    async def find_refused(
        self, coverage: KindResolver, loaded: list[Loaded], duties: dict[PolicyRef, list[Duty]]
    ) -> None:
        """Try each new rule's screen alone, in a dry run. One that is refused falls back from now on."""
        for each in loaded:
            for place, duty in enumerate(duties[each.summary.ref] if each.summary else ()):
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
        audited = {
            (want.cell.group, want.cell.resource)
            for each in loaded
            if each.summary
            for rule in each.summary.rules
            if Phase.VALIDATE in rule.phases and Action.AUDIT in rule.actions
            for want in needs.of_rule("validate", each.summary, rule)
        }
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


def _by_policy(units: Iterable[PrintedUnit]) -> defaultdict[str, list[PrintedUnit]]:
    """The exceptions, by the policies that they name. All wildcards are under `*`."""
    found: defaultdict[str, list[PrintedUnit]] = defaultdict(list)
    for unit in units:
        for key in {"*" if has_wildcard(each.policy) else each.policy for each in unit.exempted}:
            found[key].append(unit)
    return found
