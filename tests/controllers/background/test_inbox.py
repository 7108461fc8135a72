import asyncio
from types import SimpleNamespace

from ostiary.controllers.handover.messages import HandedReview
from ostiary.controllers.manager.metrics import ControllerMetrics
from ostiary.controllers.manager.topic import Topic
from ostiary.controllers.triggers.inbox import Inbox

POD = {
    "operation": "CREATE",
    "kind": {"group": "", "version": "v1", "kind": "Pod"},
    "resource": {"group": "", "version": "v1", "resource": "pods"},
}


async def test_a_backlog_longer_than_the_queue_is_slowed_and_not_dropped():
    metrics, reviews = ControllerMetrics(), Topic()
    dispatcher = SimpleNamespace(has_rules=asyncio.Event(), digests={"d"}, rules={})
    inbox = Inbox(SimpleNamespace(metrics=metrics), dispatcher)
    working = asyncio.create_task(inbox.queue.run())
    asyncio.get_running_loop().call_soon(dispatcher.has_rules.set)
    with reviews.subscribed(inbox.receive), reviews.held_back_by(inbox.make_room):
        for number in range(2500):
            await reviews.publish_when_ready(
                HandedReview(POD | {"uid": str(number)}, True, ("d",), False, [])
            )
    while inbox.queue:
        await asyncio.sleep(0)
    working.cancel()
    labels = {"queue": "requests", "outcome": "done"}
    assert metrics.registry.get_sample_value("ostiary_controller_work_total", labels) == 2500
