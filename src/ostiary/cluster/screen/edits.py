"""Takes a policy's screen down before an edit to the policy is stored.

An edited policy goes on showing as ready for a moment, and its old screen would pass what it now forbids. So the
replica that checks the edit names it in its Lease, and admits it once the leader has answered in the webhook
configurations. Until the edited policy is registered, every write for its resources goes to the gateway.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from ostiary.cluster.enforced import Loaded, annotations_of, version_name
from ostiary.cluster.screen.duties import enforces
from ostiary.dialects.defined_kinds import is_template
from ostiary.model.values import JsonObject

_PATIENCE_SECONDS = 2  # With no leader an edit is still admitted, and is not ready until there is one.
_NOTICE_SECONDS = 10  # Something else may yet refuse the edit.
_MOST_NOTICES = 1000


class EditNotices:
    """An edit is named for the version that it replaces."""

    def __init__(self, publish: Callable[[Iterable[str]], None]) -> None:
        self._publish = publish
        self._notices: dict[str, asyncio.TimerHandle] = {}
        self._answered: Collection[str] | None = None
        self._heard = asyncio.Event()

    def follow(self, answered: Collection[str] | None) -> None:
        """None while no leader would answer."""
        self._answered = answered
        self._heard.set()

    async def announce(self, old: JsonObject) -> None:
        edit = version_name(old)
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
    changes = document.body.get("spec") != old.get("spec") or annotations_of(document.body) != annotations_of(
        old
    )
    return changes and (is_template(document) or any(map(enforces, rules)))
