"""Takes a policy's screen down before an edit to the policy is stored.

An edited policy goes on showing as ready for a moment, and its old screen would pass what it now forbids. So the
replica that checks the edit names it in its Lease, and admits it once the leader has answered in the webhook
configurations. Until the edited policy is registered, every write for its resources goes to the gateway.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.screen.duties import enforces
from ostiary.dialects.defined_kinds import is_template
from ostiary.dialects.units import Unit
from ostiary.model.values import JsonObject, dig

_PATIENCE_SECONDS = 2  # With no leader an edit is still admitted, and is not ready until there is one.
_NOTICE_SECONDS = 10  # Something else may yet refuse the edit.
_MOST_NOTICES = 1000


class EditNotices:
    """An edit is named by the UID and the generation that it replaces."""

    def __init__(self, publish: Callable[[Iterable[str]], None]) -> None:
        self._publish = publish
        self._notices: dict[str, asyncio.TimerHandle] = {}
        self._answered: Collection[str] | None = None
        self._heard = asyncio.Event()

    def follow(self, answered: Collection[str] | None) -> None:
        """None while there is no screen."""
        self._answered = answered
        self._heard.set()

    async def announce(self, old: JsonObject) -> None:
        edit = _edit_of(old)
        if self._answered is None or len(self._notices) >= _MOST_NOTICES:
            return
        if earlier := self._notices.get(edit):
            earlier.cancel()
        self._notices[edit] = asyncio.get_running_loop().call_later(_NOTICE_SECONDS, self._withdraw, edit)
        self._publish(self._notices)
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while self._answered is not None and edit not in self._answered:
                    self._heard.clear()
                    await self._heard.wait()

    def _withdraw(self, edit: str) -> None:
        del self._notices[edit]
        self._publish(self._notices)


def may_tighten(new: Loaded, old: JsonObject) -> bool:
    document, rules = new.unit.document, new.summary.rules if new.summary else ()
    return document.body.get("spec") != old.get("spec") and (
        is_template(document) or any(map(enforces, rules))
    )


def is_being_edited(unit: Unit, edits: Collection[str]) -> bool:
    """A constraint changes with its template."""
    return any(_edit_of(each.body) in edits for each in (unit.document, *unit.companions))


def _edit_of(stored: JsonObject) -> str:
    return f"{dig(stored, 'metadata', 'uid')}/{dig(stored, 'metadata', 'generation')}"
