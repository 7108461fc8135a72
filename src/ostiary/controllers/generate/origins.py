"""Tells which rule generated an object, without taking the object's word for it."""

from collections.abc import Callable

from ostiary.controllers.generate.labels import Owner, RuleKey
from ostiary.controllers.generate.stamps import Signer, claim_of
from ostiary.controllers.runtime import Runtime
from ostiary.controllers.triggers.duties import STANDING, Duty
from ostiary.controllers.triggers.occasion import evaluate, find_occasion
from ostiary.kube.stored import address_of
from ostiary.model.errors import OstiaryError
from ostiary.model.result import Creation
from ostiary.model.values import JsonObject


class Origins:
    def __init__(self, runtime: Runtime, signer: Signer, duty_of: Callable[[RuleKey], Duty | None]) -> None:
        self._runtime, self._signer, self._duty_of = runtime, signer, duty_of

    async def is_made_by(self, rule: RuleKey, body: JsonObject) -> bool:
        claim = claim_of(body)
        return claim is not None and claim.rule == rule and await self.owner_of(body) is not None

    async def owner_of(self, body: JsonObject) -> Owner | None:
        """An unsigned stamp is believed if its rule, for its trigger, does plan this very object."""
        if stamp := self._signer.signed(body):
            return stamp.owner
        claim = claim_of(body)
        duty = self._duty_of(claim.owner.rule) if claim else None
        if (
            claim is None
            or duty is None
            or claim.trigger == claim.object
            or not duty.resource_at(claim.trigger)
        ):
            return None
        try:
            occasion = await find_occasion(self._runtime, duty, claim.trigger, STANDING, None)
        except OstiaryError:
            return None
        results = await evaluate(self._runtime, duty, occasion.requests) if occasion else []
        plans = (plan for result in results for plan in result.plans if isinstance(plan, Creation))
        return claim.owner if any(address_of(plan.object) == claim.object for plan in plans) else None
