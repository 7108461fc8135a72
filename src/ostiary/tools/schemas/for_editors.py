"""Writes the JSON Schema that yaml-language-server reads. It is as strict about fields as the dialects are."""

from collections.abc import Sequence

from ostiary.documents.fields import suggest
from ostiary.model.errors import UsageError
from ostiary.model.values import JsonObject
from ostiary.tools.schemas.descriptions import SCALARS, DescribedField, DescribedKind, Descriptions

_CONSTRAINT = "Constraint"  # stands for every kind that a template defines


def editor_schema(kind_names: Sequence[str] = ()) -> JsonObject:
    """A document's apiVersion and kind pick its fields. With no kinds named, any other object passes too."""
    described = Descriptions()
    kinds = _chosen(described.kinds, kind_names) if kind_names else described.kinds
    writer = _SchemaWriter(described)
    heads = {
        "apiVersion": _texts(
            [version for kind in kinds for version in _api_versions(kind)], bool(kind_names)
        ),
        "kind": _texts(
            [name for kind in kinds for name in kind.names],
            bool(kind_names) and all(kind.names for kind in kinds),
        ),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": ", ".join(kind_names) or "Policies that Ostiary runs",
        "properties": heads,
        **({"type": "object", "required": ["apiVersion", "kind"]} if kind_names else {}),
        "allOf": [{"if": _is_of(kind), "then": writer.document(kind)} for kind in kinds],
        "definitions": writer.definitions,
    }


def _chosen(kinds: list[DescribedKind], wanted: Sequence[str]) -> list[DescribedKind]:
    named = [(name, kind) for kind in kinds for name in kind.names or (_CONSTRAINT,)]
    known = dict.fromkeys(name for name, _ in named)
    for word in wanted:
        if word.lower() not in map(str.lower, known):
            hint = suggest(word, known) or f"; the kinds are {', '.join(known)}"
            raise UsageError(f'there is no schema for "{word}"{hint}')
    return list(dict.fromkeys(kind for name, kind in named if name.lower() in map(str.lower, wanted)))


def _api_versions(kind: DescribedKind) -> list[str]:
    return [f"{kind.group}/{version}" for version in kind.versions]


def _texts(texts: list[str], only_these: bool) -> JsonObject:
    """An editor offers the texts either way."""
    listed = {"enum": list(dict.fromkeys(texts))}
    return listed if only_these else {"anyOf": [*([listed] if texts else []), {"type": "string"}]}


def _is_of(kind: DescribedKind) -> JsonObject:
    tests: JsonObject = {"apiVersion": {"pattern": "^" + kind.group.replace(".", r"\.") + "/"}}
    if kind.names:
        tests["kind"] = {"enum": list(kind.names)}
    return {"type": "object", "required": ["apiVersion", "kind"], "properties": tests}


class _SchemaWriter:
    """Gathers the definitions that the documents refer to."""

    def __init__(self, described: Descriptions) -> None:
        self._described = described
        self.definitions: JsonObject = {}

    def document(self, kind: DescribedKind) -> JsonObject:
        return {
            "description": kind.about,
            "required": ["metadata", *(["spec"] if kind.names else [])],
            "additionalProperties": False,
            "properties": {
                "apiVersion": {"enum": _api_versions(kind)},
                "kind": {"description": kind.about},
                "metadata": self._object("Metadata") | {"additionalProperties": True},
                "spec": self._type(kind.spec) | {"description": kind.about},
                "status": {"description": "Written by the cluster."},
            },
        }

    def _object(self, name: str) -> JsonObject:
        fields = self._described.objects[name]
        required = [key for key, field in fields.items() if field.is_required]
        return {
            "type": ["object", "null"],
            "additionalProperties": False,
            "properties": {key: self._field(field) for key, field in fields.items()},
            **({"required": required} if required else {}),
        }

    def _field(self, field: DescribedField) -> JsonObject:
        default = {} if field.default is None else {"default": field.default}
        return {"description": field.meaning, **self._type(field.type), **default}

    def _type(self, name: str) -> JsonObject:
        """The dialects read null as a field that is absent. Only a choice refuses it, or editors would offer it."""
        if " or " in name:
            return {"anyOf": [self._type(each) for each in name.split(" or ")]}
        if name.startswith("[]"):
            return {"type": ["array", "null"], "items": self._type(name[2:])}
        if name.startswith("{}"):
            return {"type": ["object", "null"], "additionalProperties": self._type(name[2:])}
        if choices := self._described.choices(name):
            return {"enum": choices}
        if name in SCALARS:
            return {"type": [name, "null"]}
        if name == "any":
            return {}
        if name not in self.definitions:
            self.definitions[name] = {}  # It may refer to itself.
            self.definitions[name] = self._object(name)
        # Draft 7 ignores whatever stands beside a $ref.
        return {"type": ["object", "null"], "allOf": [{"$ref": f"#/definitions/{name}"}]}
