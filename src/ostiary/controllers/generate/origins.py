"""Tells which rule generated an object. Its labels alone are not trusted."""

from collections.abc import Callable

from ostiary.controllers.generate.stamps import StampSigner, claim_of
from ostiary.controllers.manager.runtime import Runtime
from ostiary.controllers.rules.background import OF_EXISTING, BackgroundRule
from ostiary.controllers.rules.keys import Owner, RuleKey
from ostiary.controllers.rules.trigger import evaluate, find_trigger
from ostiary.kube.stored import address_of
from ostiary.model.errors import OstiaryError
from ostiary.model.result import Creation
from ostiary.model.values import JsonObject


class Origins:
    def __init__(
        self, runtime: Runtime, signer: StampSigner, rule_of: Callable[[RuleKey], BackgroundRule | None]
    ) -> None:
        self._runtime, self._signer, self._rule_of = runtime, signer, rule_of

    async def is_made_by(self, key: RuleKey, body: JsonObject) -> bool:
        claim = claim_of(body)
        return claim is not None and claim.rule == key and await self.owner_of(body) is not None

    async def owner_of(self, body: JsonObject) -> Owner | None:
        """An unsigned stamp is believed if its rule, for its trigger, does plan this very object."""
        if stamp := self._signer.signed(body):
            return stamp.owner
        claim = claim_of(body)
        rule = self._rule_of(claim.owner.rule) if claim else None
        if (
            claim is None
            or rule is None
            or claim.trigger == claim.object
            or not rule.resource_at(claim.trigger)
        ):
            return None
        try:
            trigger = await find_trigger(self._runtime, rule, claim.trigger, OF_EXISTING, None)
        except OstiaryError:
            return None
        results = await evaluate(self._runtime, rule, trigger.requests) if trigger else []
        plans = (plan for result in results for plan in result.plans if isinstance(plan, Creation))
        return claim.owner if any(address_of(plan.object) == claim.object for plan in plans) else None
