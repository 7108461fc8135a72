"""The Events that record each lift and its end."""

import asyncio
from collections import deque
from datetime import UTC, datetime
from enum import StrEnum

from ostiary.cluster.break_glass.lifts import Lift, digest_of_lifts
from ostiary.cluster.break_glass.watch import LiftWatch
from ostiary.cluster.installation import MANAGED, Installation
from ostiary.cluster.reconcile import reconcile
from ostiary.kube.client import Client
from ostiary.kube.resources import EVENTS
from ostiary.kube.transport import ApiError

_COMPONENT = "ostiary-break-glass"
_MOST_WAITING = 100


class LiftEvent(StrEnum):
    LIFTED = "EnforcementLifted"
    RESTORED = "EnforcementRestored"


async def record(client: Client, where: Installation, reason: LiftEvent, lift: Lift, preface: str) -> None:
    """In Ostiary's namespace, which no webhook covers and no tenant writes. A repeat adds nothing."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    name = f"{where.name}.{reason.name.lower()}.{digest_of_lifts((lift,))}"
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "name": where.name}
    event = {
        "metadata": {"name": name, "namespace": where.namespace, "labels": MANAGED},
        "involvedObject": deployment | {"namespace": where.namespace},
        "type": "Warning" if reason is LiftEvent.LIFTED else "Normal",
        "reason": reason.value,
        "message": f"{preface} {lift}",
        "source": {"component": _COMPONENT},
        "reportingComponent": _COMPONENT,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        await client.create(EVENTS, event)
    except ApiError as error:
        if error.status != 409:
            raise


async def record_expiries(client: Client, where: Installation, watch: LiftWatch) -> None:
    """For the leader: an Event for each expired lift, once registration has taken it out."""
    ended: deque[Lift] = deque(maxlen=_MOST_WAITING)
    wanted, before = asyncio.Event(), watch.current

    def changed() -> None:
        nonlocal before
        still_lifted = {lift.target for lift in (*before.honoured, *watch.current.stored)}
        ended.extend(lift for lift in before.stored if lift.target not in still_lifted)
        before = watch.current
        wanted.set()

    async def write() -> float:
        while ended:
            await record(client, where, LiftEvent.RESTORED, ended[0], "The deadline ended the lift of")
            ended.popleft()
        return 3600

    stop_listening = watch.listen(changed)
    try:
        await reconcile("recording the end of a lift", wanted, write)
    finally:
        stop_listening()
