"""Serves the policies in files, and reloads them when they change."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct

from ostiary.dialects.exception_namespaces import counts_from, idle_exception
from ostiary.dialects.units import Sorted, Unit, sort_documents, stands_alone
from ostiary.documents.document import Document
from ostiary.documents.files import MAX_FILE_BYTES, read_documents
from ostiary.facts.files import FileFacts
from ostiary.facts.images import ImageFacts
from ostiary.model.errors import InputError, Origin
from ostiary.model.lookups import FactSource, HttpCall, ImageCheck, ImageData, Question
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json
from ostiary.process import logs
from ostiary_gateway.files.changes import FileStamp, Stamps, changes, rewritten, stamp
from ostiary_gateway.files.partial import is_open_for_writing, looks_cut
from ostiary_gateway.service import Gateway

if TYPE_CHECKING:
    from ostiary.documents.rereading import Rereader

_Use: TypeAlias = Callable[[Sorted], Awaitable[None]]

_LARGE_BYTES = 128 * 1024  # A smaller file is parsed whole in under 50 ms.
_WRITER_POLL_SECONDS = 0.1
_WRITER_PATIENCE_SECONDS = 5  # at the start, when there is no last good set
_STILL_OPEN = "is still open for writing; it is served once its writer closes it"
_CUT_SHORT = "looks cut short; if it is whole, end it with a new comment line, or replace it by renaming"


class _FileModeFacts:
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


class _PolicyFile(Struct, frozen=True):
    mark: FileStamp
    content: bytes
    documents: list[Document]
    units: list[Unit]  # of those that stand alone
    others: list[Document]
    reader: "Rereader | None"  # for a large one


class PolicyFiles:
    def __init__(self, paths: Sequence[str], exception_namespaces: Sequence[str]) -> None:
        """Read the files, or raise InputError."""
        self._paths, self._exception_namespaces = paths, exception_namespaces
        self._stamps = _finished_stamps(paths)
        self._parsed: dict[str, _PolicyFile] = {}
        self._in_force: dict[str, _PolicyFile] = {}  # the files that the serving set came from
        self._units: dict[tuple[int, ...], Unit] = {}  # by the identities of their documents
        self.holds_policies = _has_policies(self._read(self._stamps))

    async def serve(self, gateway: Gateway, http: FactSource, images: ImageFacts) -> None:
        """Serve these alone, with no cluster, until cancelled."""

        async def load(found: Sorted) -> None:
            await gateway.load(found.units, strict=True, facts=_FileModeFacts(found.objects, http, images))

        await self.load(load)
        await self._follow(gateway, load)

    async def follow(self, gateway: Gateway, use: _Use) -> None:
        """Load each change beside a cluster's policies, until cancelled. A fault leaves the last good set."""

        async def use_if_sound(found: Sorted) -> None:
            changed = {path for path, file in self._parsed.items() if file is not self._in_force.get(path)}
            for unit in found.units:
                edited = any(each.file in changed for each in (unit.document, *unit.companions))
                if edited and (error := (await gateway.check(unit)).error):
                    raise InputError(error)
            await use(found)

        await self._follow(gateway, use_if_sound)

    async def load(self, use: _Use, changed: Stamps | None = None) -> None:
        """Hand over the files as they were at the start, or as they have `changed`. Raises InputError."""
        unread = self._unread(changed or {})
        found = await asyncio.to_thread(self._read, self._stamps if changed is None else changed)
        if await asyncio.to_thread(rewritten, unread):
            return  # A file was being written, and the next poll will see it.
        if self.holds_policies and not _has_policies(found):
            problem = "no policy is left; put one back, or stop the gateway"
            raise InputError(problem, Origin(", ".join(self._paths)))
        await use(found)
        self.holds_policies = _has_policies(found)
        used = [each for unit in found.units for each in (unit.document, *unit.companions)]
        names = {document.file for document in (*used, *found.objects)}
        self._in_force = {path: file for path, file in self._parsed.items() if path in names}
        for warning in found.warnings:
            logs.warning("policy warning", warning=warning)

    async def _follow(self, gateway: Gateway, use: _Use) -> None:
        async for stamps in changes(self._paths, self._stamps):
            try:
                await self._wait_for_writers(gateway, unread := self._unread(stamps))
                if not await asyncio.to_thread(rewritten, unread):
                    await self.load(use, stamps)
            except InputError as error:
                gateway.load_failed(error)
            except Exception as error:  # No edit may end a gateway that has good policies.
                logs.error("reload failed")
                gateway.load_failed(InputError(f"a fault in Ostiary: {type(error).__name__}"))

    async def _wait_for_writers(self, gateway: Gateway, changed: Stamps) -> None:
        """Closing a file changes nothing that a poll would see."""
        if unfinished := await asyncio.to_thread(_open_among, changed):
            gateway.load_failed(InputError(_STILL_OPEN, Origin(unfinished)))
            while await asyncio.to_thread(_open_among, changed):
                await asyncio.sleep(_WRITER_POLL_SECONDS)

    def _read(self, stamps: Stamps) -> Sorted:
        self._parsed = {path: self._read_file(path, mark) for path, mark in stamps.items()}
        found = sort_documents(document for file in self._parsed.values() for document in file.others)
        # A unit that is kept has its digest already.
        self._units = {(key := _identity(unit)): self._units.get(key, unit) for unit in found.units}
        units = [*(unit for file in self._parsed.values() for unit in file.units), *self._units.values()]
        places: dict[PolicyRef, Document] = {}
        for unit in units:
            first = places.setdefault(unit.ref, unit.document)
            if first is not unit.document:
                problem = f"is also defined at {first.file}:{first.line}; rename or remove one"
                raise InputError(problem, unit.document.origin("metadata.name"))
        counted, warnings = [], found.warnings
        for unit in units:
            if counts_from(unit, self._exception_namespaces):
                counted.append(unit)
            else:
                warnings.append(f"{unit.document.origin()}: {idle_exception(unit)}")
        return Sorted(counted, found.objects, warnings)

    def _unread(self, stamps: Stamps) -> Stamps:
        parsed = self._parsed
        return {
            path: mark for path, mark in stamps.items() if path not in parsed or parsed[path].mark != mark
        }

    def _read_file(self, path: str, mark: FileStamp) -> _PolicyFile:
        known, serving = self._parsed.get(path), self._in_force.get(path)
        if known and known.mark == mark:
            return known
        # `generate > file` empties the file long before it fills it, and for good if it fails.
        if serving and mark.size == 0:
            raise InputError("has become empty; to drop what it held, delete it", Origin(path))
        reader = None
        if _LARGE_BYTES < (mark.size or 0) <= MAX_FILE_BYTES:
            from ostiary.documents.rereading import Rereader

            reader = known.reader if known and known.reader is not None else Rereader()
        documents = read_documents([path]) if reader is None else reader.documents(Path(path))
        content = Path(path).read_bytes() if Path(path).is_file() else b""
        if (
            serving
            and mark.overwrites(serving.mark)
            and looks_cut(serving.content, content)
            and not _loses_only_exceptions(serving.documents, documents)
        ):
            raise InputError(_CUT_SHORT, Origin(path))
        units = [Unit(each) for each in documents if stands_alone(each)]
        for unit in units:
            unit.digest()  # Here, and not on the loop that answers reviews.
        others = [each for each in documents if not stands_alone(each)]
        return _PolicyFile(mark, content, documents, units, others, reader)


def _finished_stamps(paths: Sequence[str]) -> Stamps:
    give_up = time.monotonic() + _WRITER_PATIENCE_SECONDS
    while unfinished := _open_among(stamp(paths)):
        if time.monotonic() > give_up:
            raise InputError(_STILL_OPEN, Origin(unfinished))
        time.sleep(_WRITER_POLL_SECONDS)
    return stamp(paths)


def _open_among(files: Iterable[str]) -> str | None:
    return next((file for file in files if is_open_for_writing(Path(file))), None)


def _identity(unit: Unit) -> tuple[int, ...]:
    return id(unit.document), *map(id, unit.companions), *map(id, unit.expanders)


def _has_policies(found: Sorted) -> bool:
    return any(not unit.is_exception for unit in found.units)


def _loses_only_exceptions(before: list[Document], after: list[Document]) -> bool:
    """Serving such a file lets nothing in, even if it was cut by accident."""
    kept, lost = before[: len(after)], before[len(after) :]
    return [each.body for each in kept] == [each.body for each in after] and all(
        Unit(each).is_exception for each in lost
    )
