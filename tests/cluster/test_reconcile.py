import asyncio

from ostiary.cluster.reconcile import reconcile
from ostiary.kube.transport import ApiError
from tests.support.async_waits import running, until


async def test_a_step_is_tried_again_after_a_refusal_or_a_fault_and_on_demand(caplog):
    failures, done, wanted = [KeyError("ours"), ApiError(503, "down")], [], asyncio.Event()

    async def step():
        if failures:
            raise failures.pop()
        done.append(True)
        return 3600

    async with running(reconcile("a job", wanted, step)):
        await until(lambda: len(done) == 1)
        wanted.set()
        await until(lambda: len(done) == 2)
    assert [(each.getMessage(), bool(each.exc_info)) for each in caplog.records] == [
        ("a job: down", False),
        ("a job: 'ours'", True),
    ]
