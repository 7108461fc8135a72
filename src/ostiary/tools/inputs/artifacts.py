"""Pulls and pushes policies at `oci://` URLs for a command, which waits for it."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from ostiary.facts.images import ImageFacts
from ostiary.facts.policy_registry import PolicyRegistry, reference_in
from ostiary.images.settings import ImageSettings

_Value = TypeVar("_Value")


def pulled_folder(url: str, settings: ImageSettings, cleanup: ExitStack, *, tests: bool = False) -> Path:
    """A temporary folder, named after the artifact so that messages about its files say whose they are."""
    reference = reference_in(url)
    folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="ostiary-"))) / str(reference)

    async def pull(registry: PolicyRegistry) -> None:
        digest = await registry.pin(url)
        await registry.pull(url, digest, folder, tests=tests)
        if not reference.digest:
            print(f"Pulled {url}@{digest}", file=sys.stderr)

    with_registry(settings, pull)
    return folder


def with_registry(settings: ImageSettings, job: Callable[[PolicyRegistry], Awaitable[_Value]]) -> _Value:
    async def run() -> _Value:
        async with ImageFacts(settings) as images:
            return await job(PolicyRegistry(images, settings))

    return asyncio.run(run())
