import asyncio

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.screen.print_queue import PrintQueue
from ostiary.cluster.screen.printed import PrintedUnit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document


def loaded(*names):
    return [Loaded(Unit(Document({"metadata": {"name": str(name)}})), str(name), None) for name in names]


async def test_an_edit_is_printed_ahead_of_a_backlog_and_nothing_is_printed_twice_or_after_it_has_gone():
    asked, released = [], asyncio.Event()

    async def printer(unit):
        asked.append(unit.document.name)
        if unit.document.name != "edited":
            await released.wait()
        return PrintedUnit()

    queue = PrintQueue(printer)
    queue.defer(loaded(*range(100)))
    backlog = asyncio.create_task(queue.print_waiting())
    queue.defer(changed := loaded(*range(50), "edited"))
    await queue.print_new(changed)
    assert (list(queue.printed), len(queue.waiting)) == (["edited"], 50)
    released.set()
    await backlog
    assert sorted(asked) == sorted(queue.printed) == sorted(each.revision for each in changed)
    assert not queue.waiting
