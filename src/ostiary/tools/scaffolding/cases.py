"""Picks, from many requests, a few small ones for each outcome of each rule."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import orjson
from msgspec import Struct

from ostiary.dialects.compiler import CompiledDocuments
from ostiary.model.request import Request
from ostiary.model.result import PolicyRef, Status
from ostiary.model.values import Json, JsonObject, dig
from ostiary.tools.inputs.resources import ObjectIdentity, OfflineSubject, identify
from ostiary.tools.offline.stand_ins import World
from ostiary.tools.recording.format import RecordingEntry
from ostiary.tools.suites.kyverno_order import KyvernoOrder

_SET_BY_THE_SERVER = ("managedFields", "uid", "resourceVersion", "generation", "creationTimestamp")


class RuleOutcome(NamedTuple):
    policy: PolicyRef
    rule: str
    status: Status


class Candidate(Struct, frozen=True):
    request: Request
    looked_up: tuple[JsonObject, ...] = ()  # the objects that its lookups found
    is_real: bool = False


def recorded_sample(entry: RecordingEntry) -> Candidate:
    found = (body for lookup in entry.lookups for body in _objects_in(lookup.answer))
    return Candidate(Request(entry.request), tuple(found), is_real=True)


class CasePicker:
    """It keeps only the smallest samples, so its memory does not grow with a recording."""

    def __init__(self, loaded: CompiledDocuments, per_outcome: int) -> None:
        self._loaded, self._per_outcome = loaded, per_outcome
        self._supplied = [document.body for document in loaded.objects if document.kind]
        self._without_lookups = self._order(())
        self._smallest: dict[RuleOutcome, dict[bytes, Candidate]] = {}
        self.errors: dict[RuleOutcome, str] = {}  # the first message of each rule that erred

    def offer(self, samples: Iterable[Candidate]) -> None:
        for sample in samples:
            if not dig(sample.request.subject, "kind") or not isinstance(
                dig(sample.request.subject, "metadata"), dict
            ):
                continue
            outcomes = self._outcomes(sample, _as_review(sample.request))
            self.errors = {
                each: text for each, text in outcomes.items() if each.status is Status.ERROR
            } | self.errors
            text = orjson.dumps(_tidied(sample.request.subject))
            for outcome in (each for each in outcomes if each.status is not Status.ERROR):
                kept = self._smallest.setdefault(outcome, {})
                kept.setdefault(text, sample)
                if len(kept) > self._per_outcome:
                    del kept[max(reversed(kept), key=len)]

    def cases(self) -> tuple[list[JsonObject], list[JsonObject]]:
        """The documents to test, each under a name of its own, and the objects that their lookups need."""
        samples = {
            id(each): (outcome, each) for outcome, kept in self._smallest.items() for each in kept.values()
        }
        documents: dict[str, JsonObject] = {}
        looked_up: dict[ObjectIdentity, JsonObject] = {}
        for outcome, sample in samples.values():
            wanted = self._outcomes(sample, _as_review(sample.request)).keys()
            for name, document in _forms(sample, outcome.status, documents):
                if self._outcomes(sample, document).keys() == wanted:
                    documents[name] = document
                    looked_up = {identify(body): _tidied(body) for body in sample.looked_up} | looked_up
                    break
        return list(documents.values()), list(looked_up.values())

    def _order(self, looked_up: Iterable[JsonObject]) -> KyvernoOrder:
        world = World(supplied=[*looked_up, *self._supplied])
        return KyvernoOrder(self._loaded.policies, self._loaded.exceptions, world)

    def _outcomes(self, sample: Candidate, document: JsonObject) -> dict[RuleOutcome, str]:
        """What a suite would make of the document, with each message."""
        request = document["request"] if document["kind"] == "AdmissionReview" else None
        body = Request(request).subject if request else document
        order = self._order(sample.looked_up) if sample.looked_up else self._without_lookups
        return {
            RuleOutcome(answer.policy.ref, result.rule, answer.status_of(result)): result.message
            for answer in order.evaluate(OfflineSubject(body, identify(body), request))
            for result in answer.results
        }


def _forms(
    sample: Candidate, status: Status, taken: dict[str, JsonObject]
) -> Iterator[tuple[str, JsonObject]]:
    """The ways to write a sample, best first. A policy may read its name, its user or the object's past."""
    request = sample.request
    stem = (request.name or "recorded") if sample.is_real else str(status)
    numbered = next(name for count in range(1, len(taken) + 2) if (name := f"{stem}-{count}") not in taken)
    preferred = (request.name, numbered) if sample.is_real else (numbered, request.name)
    names = [name for name in preferred if name and name not in taken]
    for name in names:
        yield name, _tidied(_named(request.subject, name))
    for name in names:
        objects = {
            key: _named(request.raw[key], name) for key in ("object", "oldObject") if request.raw.get(key)
        }
        yield name, _as_review(Request(request.raw | objects | {"name": name}))


def _as_review(request: Request) -> JsonObject:
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request.raw}


def _named(body: JsonObject, name: str) -> JsonObject:
    return body | {"metadata": (body.get("metadata") or {}) | {"name": name}}


def _tidied(body: JsonObject) -> JsonObject:
    metadata = {key: value for key, value in body["metadata"].items() if key not in _SET_BY_THE_SERVER}
    return {key: body[key] for key in ("apiVersion", "kind") if key in body} | body | {"metadata": metadata}


def _objects_in(answer: Json) -> Iterator[JsonObject]:
    items = answer if isinstance(answer, list) else dig(answer, "items")
    for body in items if isinstance(items, list) else [answer]:
        if dig(body, "apiVersion") and dig(body, "kind") and dig(body, "metadata", "name"):
            yield body
