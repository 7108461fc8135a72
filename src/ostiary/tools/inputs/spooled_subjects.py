"""Holds any number of subjects in flat memory, from when they are read until they are judged."""

import re
from collections.abc import Iterable, Iterator

import orjson
from msgspec.structs import replace

from ostiary.documents.document import Document
from ostiary.documents.spool import Spool, SpooledList
from ostiary.facts.catalog import Catalog, ObjectsByKind
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.resources import (
    MAP_FIELDS,
    OfflineSubject,
    identify,
    in_namespace,
    is_review,
    subjects_of,
    with_empty_maps,
)

_NULL_MAP = re.compile(f'"(?:{"|".join(sorted(MAP_FIELDS))})":null'.encode())


class SpooledSubjects:
    """Add every document, and then set `catalog`: a kind's scope may be in a CRD that comes after its objects.

    Each pass makes new subjects.
    """

    def __init__(self, namespace: str) -> None:
        self.catalog = Catalog()
        self.payloads: list[OfflineSubject] = []  # which come last
        self._namespace = namespace or "default"
        self._spool = Spool()
        # The group and kind, the file, the line and the template.
        self._places = SpooledList[tuple[tuple[str, str], str, int, str]](self._spool)
        self._bodies: dict[tuple[str, str], SpooledList[bytes]] = {}  # by group and kind
        self._reviews: set[tuple[str, str]] = set()

    def add(self, document: Document) -> None:
        kind = (document.group, document.kind)
        if kind not in self._bodies:
            self._bodies[kind] = SpooledList(self._spool)
            if is_review(document):
                self._reviews.add(kind)
        encoded = orjson.dumps(document.body)
        if b":null" in encoded and _NULL_MAP.search(encoded) and kind not in self._reviews:
            encoded = orjson.dumps(with_empty_maps(document.body))
        self._bodies[kind].append(encoded)
        self._places.append((kind, document.file, document.line, document.template))

    def by_kind(self) -> ObjectsByKind:
        """The objects as lookups find them. One in an AdmissionReview is not stored yet."""
        return {
            kind: _Stored(self, bodies) for kind, bodies in self._bodies.items() if kind not in self._reviews
        }

    def stored(self, encoded: bytes) -> JsonObject:
        return in_namespace(orjson.loads(encoded), self.catalog, self._namespace)

    def __len__(self) -> int:
        return len(self._places) + len(self.payloads)

    def __iter__(self) -> Iterator[OfflineSubject]:
        bodies = {kind: iter(each) for kind, each in self._bodies.items()}
        for kind, file, line, template in self._places:
            encoded = next(bodies[kind])
            if kind in self._reviews:
                (subject,) = subjects_of([Document(orjson.loads(encoded))], self.catalog)
                yield replace(subject, file=file, line=line, template=template)
            else:
                body = self.stored(encoded)
                yield OfflineSubject(body, identify(body), file=file, line=line, template=template)
        yield from self.payloads


class _Stored:
    def __init__(self, subjects: SpooledSubjects, bodies: Iterable[bytes]) -> None:
        self._subjects = subjects
        self._bodies = bodies

    def __iter__(self) -> Iterator[JsonObject]:
        return map(self._subjects.stored, self._bodies)
