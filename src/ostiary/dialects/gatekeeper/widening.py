"""Reads a `match` or an `applyTo` that may be malformed, so that it covers no less than was meant."""

from collections.abc import Iterator

from ostiary.dialects.gatekeeper.matching import read_apply_to, read_match
from ostiary.dialects.salvage import is_readable, objects_with, readable_keys, texts_at
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.match import AllOf, AnyOf, Kind, Match
from ostiary.model.values import Json, dig


def widened_match(document: Document) -> Field:
    place = Field(document, "spec.match", None)
    return place.holding(_widened(place, dig(document.body, "spec", "match")))


def widened_reach(document: Document) -> Match:
    """The objects that a mutator or an ExpansionTemplate is about, whatever their source."""
    kinds = _applied_to(Field(document, "spec.applyTo", None), dig(document.body, "spec", "applyTo"))
    applied_to = Kind("*", "*", "*") if document.kind == "AssignMetadata" else AnyOf(tuple(kinds))
    return AllOf((applied_to, read_match(widened_match(document))))


def _widened(place: Field, block: Json) -> Json:
    if is_readable(read_match, place, block):
        return block
    kinds = [
        {"apiGroups": texts_at(("apiGroups",), each), "kinds": named}
        for each in objects_with(("kinds", "kind"), block)
        if (named := texts_at(("kinds", "kind"), each))
    ]
    return {"kinds": kinds} | readable_keys(read_match, place, block)


def _applied_to(place: Field, entries: Json) -> Iterator[Match]:
    for each in objects_with(("kinds", "kind"), entries):
        if is_readable(read_apply_to, place, [each]):
            yield read_apply_to(place.holding([each]))
        else:
            groups, kinds = texts_at(("groups",), each) or ["*"], texts_at(("kinds", "kind"), each)
            yield from (Kind(group, "*", kind) for group in groups for kind in kinds)
