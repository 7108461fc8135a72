"""Says what a command will do, and then does it, or writes it down for a GitOps tool."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from msgspec import Struct

from ostiary.kube.transport import ApiError
from ostiary.model.errors import OstiaryError

_POLL_SECONDS = 0.5
_DISPENSABLE_SECONDS = 30


class SwitchChange(Struct, frozen=True):
    """A step that changes the cluster. `for_git` gives the same as files, by name, or else as advice."""

    intent: str
    is_needed: Callable[[], Awaitable[bool]]
    make: Callable[[], Awaitable[None]]
    for_git: Callable[[], Awaitable[dict[str, str] | str]]


class SwitchWait(Struct, frozen=True):
    """A step that lasts until `obstacle` gives nothing. A `dispensable` one gives up soon, with a warning."""

    intent: str
    obstacle: Callable[[], Awaitable[str]]
    dispensable: bool = False


class StepRunner(Struct, frozen=True):
    dry_run: bool
    gitops: Path | None
    patience: float  # seconds, for each wait

    async def run(self, steps: Sequence[SwitchChange | SwitchWait]) -> bool:
        """Tell whether all are done. Raises OstiaryError for a wait that does not end."""
        print("\nThis will, unless it is done already:")
        for number, step in enumerate(steps, 1):
            print(f"  {number}. {step.intent}")
        if self.dry_run:
            return False
        print()
        for number, step in enumerate(steps, 1):
            if isinstance(step, SwitchWait):
                outcome = await self._wait(step)
            elif not await step.is_needed():
                outcome = "nothing to do"
            elif self.gitops:
                self._hand_over(number, self.gitops, await step.for_git())
                return False
            else:
                await step.make()
                outcome = "done"
            print(f"Step {number}: {outcome}", flush=True)
        return True

    async def _wait(self, step: SwitchWait) -> str:
        seconds = min(self.patience, _DISPENSABLE_SECONDS) if step.dispensable else self.patience
        deadline = time.monotonic() + seconds
        while obstacle := await _asked(step):
            if time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
            elif step.dispensable:
                return f"going on, although {obstacle}"
            else:
                raise OstiaryError(
                    f"gave up after {seconds:g} s: {obstacle}. No later step was taken; mend that, and run this again"
                )
        return "done"

    def _hand_over(self, number: int, folder: Path, change: dict[str, str] | str) -> None:
        if isinstance(change, dict):
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in change.items():
                (folder / name).write_text(text)
            change = f"commit {' and '.join(str(folder / name) for name in change)}, and let it sync"
        print(f"Step {number} is yours: {change}. Then run this again.")


async def _asked(step: SwitchWait) -> str:
    try:
        return await step.obstacle()
    except ApiError as error:
        if 0 < error.status < 500:
            raise
        return str(error)
