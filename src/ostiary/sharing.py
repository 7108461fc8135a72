"""Lets concurrent callers of one read share a single call, and one caller make many."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable, Iterable
from typing import Generic, TypeVar

_Answer = TypeVar("_Answer")


class SharedCalls(Generic[_Answer]):
    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Task[_Answer]] = {}

    async def call(self, key: Hashable, start: Callable[[], Coroutine[None, None, _Answer]]) -> _Answer:
        """Join the call with this key, or start it. A caller that gives up does not end it for the rest."""
        task = self._running.get(key)
        if task is None:
            task = self._running[key] = asyncio.create_task(start())
            task.add_done_callback(lambda done: self._finish(key, done))
        return await asyncio.shield(task)

    async def close(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _finish(self, key: Hashable, task: asyncio.Task[_Answer]) -> None:
        del self._running[key]
        if not task.cancelled():
            task.exception()  # Read, in case every caller has left.


async def all_of(fetches: Iterable[Coroutine[None, None, _Answer]]) -> list[_Answer]:
    """Run them at once. The first to fail ends the rest, and its error is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(fetch) for fetch in fetches]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
