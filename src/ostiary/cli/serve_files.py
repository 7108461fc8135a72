"""Serves the policies in files, and reloads them when they change."""

import asyncio
import pickle
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from ostiary.dialects.units import Sorted, sort_documents
from ostiary.facts.files import FileFacts
from ostiary.facts.images import ImageFacts
from ostiary.model.document import Document
from ostiary.model.errors import InputError, Origin
from ostiary.model.files import read_documents
from ostiary.model.lookups import FactSource, HttpCall, ImageCheck, ImageData, Question
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json
from ostiary_gateway import logs
from ostiary_gateway.file_changes import Stamps, changes, is_empty, rewritten, stamp
from ostiary_gateway.interface import Gateway
from ostiary_gateway.service import Service

_Use: TypeAlias = Callable[[Sorted], Awaitable[None]]


class _Facts:
    """The objects among the files stand in for a cluster's; HTTP calls and registries are real."""

    def __init__(self, objects: list[Document], http: FactSource, images: ImageFacts) -> None:
        self._files = FileFacts(document.body for document in objects)
        self._http, self._images = http, images

    async def fetch(self, question: Question) -> Json:
        if isinstance(question.query, ImageCheck | ImageData):
            # Only now are these the files in force: a load that failed must not have changed the Secrets.
            self._images.read_secrets_from(self._files)
            return await self._images.fetch(question)
        return await (self._http if isinstance(question.query, HttpCall) else self._files).fetch(question)


class PolicyFiles:
    def __init__(self, paths: Sequence[str], exception_namespaces: Sequence[str] = ("*",)) -> None:
        """Read the files, or raise InputError."""
        self._paths = paths
        self._stamps = stamp(paths)
        # Pickled, so that they take little memory and no time in garbage collections.
        self._parsed: dict[Path, tuple[tuple[int, ...], bytes]] = {}
        self._in_force: set[str] = set()  # the files that the serving set came from
        self.holds_policies = bool(self._read(self._stamps).units)

    async def serve(self, gateway: Service, http: FactSource, images: ImageFacts) -> None:
        """Serve these alone, with no cluster, until cancelled."""

        async def load(found: Sorted) -> None:
            await gateway.load(found.units, strict=True, facts=_Facts(found.objects, http, images))
            if not found.units:
                logs.warning("no policies are left, so every review is allowed")

        await self.load(load)
        await self.follow(gateway, load)

    async def follow(self, gateway: Gateway, use: _Use) -> None:
        """Load each change, until cancelled. A fault leaves the last good set."""
        async for stamps in changes(self._paths, self._stamps):
            try:
                await self.load(use, stamps)
            except InputError as error:
                gateway.load_failed(error)
            except Exception as error:  # No edit may end a gateway that has good policies.
                logs.error("reload failed")
                gateway.load_failed(InputError(f"a fault in Ostiary: {type(error).__name__}"))

    async def load(self, use: _Use, changed: Stamps | None = None) -> None:
        """Hand over the files as they were at the start, or as they have `changed`. Raises InputError."""
        found = await asyncio.to_thread(self._read, self._stamps if changed is None else changed)
        if changed is not None and await asyncio.to_thread(rewritten, changed):
            return  # A file was being written, and the next poll will see it.
        await use(found)
        used = [each for unit in found.units for each in (unit.document, *unit.companions)]
        self._in_force = {document.file for document in (*used, *found.objects)}
        for warning in found.warnings:
            logs.warning("policy warning", warning=warning)

    def _read(self, stamps: Stamps) -> Sorted:
        parsed = {}
        for file, mark in stamps.items():
            # `generate > file` empties the file long before it fills it, and for good if it fails.
            if is_empty(mark) and str(file) in self._in_force:
                raise InputError("has become empty; to drop what it held, delete it", Origin(str(file)))
            known = self._parsed.get(file)
            parsed[file] = (
                known if known and known[0] == mark else (mark, pickle.dumps(read_documents([file])))
            )
        self._parsed = parsed
        found = sort_documents(
            document for _, pickled in parsed.values() for document in pickle.loads(pickled)
        )
        places: dict[PolicyRef, Document] = {}
        for unit in found.units:
            first = places.setdefault(unit.ref, unit.document)
            if first is not unit.document:
                problem = f"is also defined at {first.file}:{first.line}; rename or remove one"
                raise InputError(problem, unit.document.origin("metadata.name"))
        return found
