"""Has each revision printed once. Thousands take a while, and a change must not wait behind them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.screen.printed import PrintedUnit
from ostiary.dialects.units import Unit

Printer: TypeAlias = Callable[[Unit], Awaitable[PrintedUnit]]

_FEW = 32  # which take under half a second
_AT_ONCE = 4


class PrintQueue:
    """Both tables are by revision."""

    def __init__(self, printer: Printer) -> None:
        self.printed: dict[str, PrintedUnit] = {}
        self.waiting: dict[str, Unit] = {}
        self._printer = printer

    def defer(self, loaded: Sequence[Loaded]) -> None:
        """If many are new, leave them to `print_waiting`."""
        if len(new := self._new(loaded)) > _FEW:
            self.waiting |= new

    async def print_new(self, loaded: Sequence[Loaded]) -> None:
        await self._print(self._new(loaded))

    async def print_waiting(self) -> None:
        await self._print(self.waiting)

    def _new(self, loaded: Sequence[Loaded]) -> dict[str, Unit]:
        """What is no longer loaded is forgotten."""
        units = {each.revision: each.unit for each in loaded}
        for table in (self.printed, self.waiting):
            for revision in table.keys() - units.keys():
                del table[revision]
        return {
            revision: units[revision] for revision in units.keys() - self.printed.keys() - self.waiting.keys()
        }

    async def _print(self, queue: dict[str, Unit]) -> None:
        revisions = iter(list(queue))

        async def print_in_turn() -> None:
            for revision in revisions:
                if unit := queue.get(revision):
                    self.printed[revision] = await self._printer(unit)
                    queue.pop(revision, None)

        async with asyncio.TaskGroup() as tasks:
            for _ in range(_AT_ONCE):
                tasks.create_task(print_in_turn())
