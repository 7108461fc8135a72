"""What the steps of a take-over and of an undo share."""

import asyncio
from collections.abc import Callable

from ostiary.cluster.installation import Installation
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.kube.client import Client
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject
from ostiary.tools.adopting.old_engine import OldEngine, find_engine
from ostiary.tools.adopting.patches import send
from ostiary.tools.adopting.switching.helm import HelmRelease
from ostiary.tools.adopting.switching.steps import SwitchChange

VALUES_FILE = "ostiary-values.yaml"
WRITTEN_BY = "# Written by `ostiary adopt`"
_SETTLING_SECONDS = 1  # for the other API servers to load what one has


async def settle() -> None:
    await asyncio.sleep(_SETTLING_SECONDS)


def values_file(engine: str, values: JsonObject, stage: JsonObject, *, shadow: bool) -> str:
    layers = stage | {"gateway": {"shadow": shadow}}
    whole = values | {key: values.get(key, {}) | layer for key, layer in layers.items()}
    return f"{WRITTEN_BY}, from {engine}'s settings. Put your own values in another file.\n{dump_yaml(whole)}"


class EngineSwitch:
    def __init__(self, client: Client, helm: HelmRelease, engine_name: str) -> None:
        self.client, self.helm, self.name = client, helm, engine_name
        self.where: Installation = helm.where

    async def engine(self) -> OldEngine:
        """As it is now."""
        if (found := await find_engine(self.client, self.name)) is None:
            raise OstiaryError(f"{self.name}'s Deployments are gone")
        return found

    def patching(
        self,
        intent: str,
        is_needed: Callable[[OldEngine], object],
        patches: Callable[[OldEngine], list[JsonObject]],
        kept_in_git: Callable[[OldEngine], list[JsonObject]],
    ) -> SwitchChange:
        """A step that patches the old engine. `kept_in_git` is all that then sets it apart from its own chart."""

        async def needed() -> bool:
            return bool(is_needed(await self.engine()))

        async def make() -> None:
            await send(self.client, patches(await self.engine()))

        async def for_git() -> dict[str, str] | str:
            name = f"{self.name.lower()}-patches.yaml"
            if not (kept := kept_in_git(await self.engine())):
                return f"stop applying {name}"
            return {name: "---\n".join(map(dump_yaml, kept))}

        return SwitchChange(intent, needed, make, for_git)
