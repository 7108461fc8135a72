"""Makes, ends and lists lifts, and tells the operator what came of it."""

import asyncio
import time
from collections.abc import Callable
from datetime import timedelta

from ostiary.cluster.break_glass.events import LiftEvent, record
from ostiary.cluster.break_glass.lifts import Lift, Lifts, digest_of_lifts, read_lifts, unexpired
from ostiary.cluster.installation import Installation
from ostiary.cluster.replicas import live_replicas
from ostiary.documents.fields import suggest
from ostiary.kube.client import Client
from ostiary.kube.resources import NAMESPACES
from ostiary.model.errors import OstiaryError
from ostiary.tools.break_glass.caller import entitled_user, server_time
from ostiary.tools.break_glass.rewriting import WebhookRewriter

_MOST_LIFTS = 50
_CONFIRM_SECONDS = 5


class BreakGlass:
    def __init__(self, client: Client, where: Installation, say: Callable[[str], None]) -> None:
        self._client, self._where, self._say = client, where, say
        self._rewriter = WebhookRewriter(client, where)

    async def lift(self, target: str, length: timedelta, reason: str) -> None:
        """A second lift of one target takes the place of the first."""
        user = await entitled_user(self._client, self._where)
        kind, _, name = target.partition("/")
        is_namespace = kind.lower() in ("namespace", "namespaces", "ns")
        name = await (self._find_namespace(name) if is_namespace else self._rewriter.find_policy(target))
        now = await server_time(self._client)
        lift = Lift("namespace" if is_namespace else "policy", name, now, now + length, user, reason)

        def add(lifts: Lifts) -> Lifts:
            others = _without(lifts, lift)
            if len(others) >= _MOST_LIFTS:
                raise OstiaryError(f"{len(others)} lifts are in force, which is the limit; end one first")
            return (*others, lift)

        await self._change(add, LiftEvent.LIFTED, lift, "Enforcement is lifted for")
        self._say(f"Lifted {lift.target}. The scan reports what gets in.")
        if not is_namespace:
            self._say("Rules that generate, change or delete stored objects are not lifted.")

    async def end(self, target: str) -> None:
        user = await entitled_user(self._client, self._where)
        lifts = {each.target.lower(): each for each in await self._stored()}
        kind, _, name = target.lower().partition("/")
        lift = lifts.get(f"namespace/{name}" if kind in ("namespaces", "ns") else target.lower())
        if lift is None:
            hint = suggest(target, (each.target for each in lifts.values()))
            raise OstiaryError(f"{target} is not lifted{hint or '; `ostiary break-glass` lists what is'}")
        preface = f"{user} ended the lift of"
        await self._change(lambda found: _without(found, lift), LiftEvent.RESTORED, lift, preface)
        self._say(f"Ended the lift of {lift.target}.")

    async def refresh(self) -> None:
        await entitled_user(self._client, self._where)
        await self._rewriter.refresh()
        await self._rewriter.settle()
        self._say("Rewrote the webhooks from the cluster's policies.")

    async def show(self) -> None:
        lifts, now = await self._stored(), await server_time(self._client)
        if not lifts:
            self._say("No lift is in force.")
            return
        self._say("In force:")
        for lift in lifts:
            self._say(f"  {'OVERDUE: ' if lift.until <= now else ''}{lift}")
        running = await live_replicas(self._client, self._where, now)
        self._say(
            "Replicas end a lift at its deadline. While none runs, it outlasts the deadline."
            if running
            else "No replica is running. Until one does, a lift outlasts its deadline."
        )
        self._say("To end one now: ostiary break-glass TARGET --end")

    async def _stored(self) -> Lifts:
        return read_lifts((await self._rewriter.configurations())[0])

    async def _find_namespace(self, name: str) -> str:
        if name in (self._where.namespace, "kube-system"):
            raise OstiaryError(f'nothing is enforced in the namespace "{name}", so there is nothing to lift')
        if await self._client.get(NAMESPACES, name) is None:
            raise OstiaryError(f'there is no namespace "{name}"; check the name, or lift a policy')
        return name

    async def _change(
        self, change: Callable[[Lifts], Lifts], reason: LiftEvent, lift: Lift, preface: str
    ) -> None:
        async def leave_event() -> None:
            try:
                await record(self._client, self._where, reason, lift, preface)
            except OstiaryError as error:
                self._say(f"Warning: no Event records this: {error}")

        await self._rewriter.rewrite(change, leave_event)
        await asyncio.gather(self._wait_for_replicas(), self._rewriter.settle())

    async def _wait_for_replicas(self) -> None:
        give_up = time.monotonic() + _CONFIRM_SECONDS
        while True:
            lifts, now = await self._stored(), await server_time(self._client)
            replicas = await live_replicas(self._client, self._where, now)
            # One that has loaded nothing answers nothing, and reads the lifts before it does.
            serving = [each for each in replicas if each.enforces is not None]
            behind = [each.name for each in serving if each.lifts != digest_of_lifts(unexpired(lifts, now))]
            if not behind:
                return
            if time.monotonic() > give_up:
                self._say(
                    f"Warning: not confirmed by {', '.join(behind)}. A replica that has just died, is stuck, "
                    "or is of a release without break-glass confirms nothing."
                )
                return
            await asyncio.sleep(0.2)


def _without(lifts: Lifts, lift: Lift) -> Lifts:
    return tuple(each for each in lifts if each.target != lift.target)
