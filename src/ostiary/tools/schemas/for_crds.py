"""Writes the schemas of the chart's CRDs, which `kubectl explain` shows. `make crd-schemas` saves them.

They describe every field and drop none. The API server prunes what a schema does not allow for, from stored
objects too, so each level keeps unknown fields and nulls. The gateway then names a mistake and its remedy.
"""

import yaml

from ostiary.dialects.units import CONSTRAINTS_GROUP, NATIVE_GROUP, PAYLOADS_GROUP
from ostiary.model.values import JsonObject
from ostiary.tools.schemas.descriptions import SCALARS, DescribedField, DescribedKind, Descriptions

_HEADER = "# Written by `make crd-schemas` from src/ostiary/tools/schemas. By group, kind and version.\n"
_KEEPS_ALL = {"x-kubernetes-preserve-unknown-fields": True}
# Described in each of these too, attestors would make the CRD too large for `kubectl apply`.
_REPEAT_ATTESTORS = ("SignedManifests", "RequiredAttestation")


def chart_file() -> str:
    """A part that several fields share is written once, under a YAML anchor."""
    described = Descriptions()
    writer = _CrdWriter(described)
    groups: JsonObject = {}
    for kind in described.kinds:
        if kind.group not in (NATIVE_GROUP, CONSTRAINTS_GROUP, PAYLOADS_GROUP):
            versions = {version: writer.spec(kind, version) for version in kind.versions}
            groups.setdefault(kind.group, {}).update(dict.fromkeys(kind.names, versions))
    return _HEADER + yaml.safe_dump(groups, width=2**30, default_flow_style=None)


class _CrdWriter:
    def __init__(self, described: Descriptions) -> None:
        self._described = described
        self._parts: dict[str, JsonObject] = {}

    def spec(self, kind: DescribedKind, version: str) -> JsonObject:
        return self._once({"description": kind.about, **self._type(kind.spec, version, ())})

    def _once(self, part: JsonObject) -> JsonObject:
        """Equal parts become one object, for which YAML writes an alias."""
        return self._parts.setdefault(repr(part), part)

    def _field(self, field: DescribedField, version: str, within: tuple[str, ...]) -> JsonObject:
        item_type = field.type.lstrip("[]{}")
        meaning = field.meaning
        if item_type == "AttestorSet" and within[-1] in _REPEAT_ATTESTORS:
            meaning += " It has the fields of verifyImages.attestors."
            within = (*within, item_type)
        elif choices := self._described.choices(item_type):
            meaning += f" One of: {', '.join(choices)}."
        elif item_type in within:
            meaning += " It has the fields of the one that it is in."
        schema = {"description": meaning, **self._type(field.type, version, within)}
        if field.default is not None:  # A null then gives the default.
            is_older = version != "v1" and field.default_before_v1 is not None
            return schema | {"default": field.default_before_v1 if is_older else field.default}
        return schema if field.server_requires else schema | {"nullable": True}

    def _type(self, name: str, version: str, within: tuple[str, ...]) -> JsonObject:
        if " or " in name:  # A CRD has no unions. The first form is described, and any is taken.
            first = self._type(name.partition(" or ")[0], version, within)
            return {key: part for key, part in first.items() if key != "type"}
        if name == "any" or name in within:
            return dict(_KEEPS_ALL)
        if name.startswith("[]"):
            return {"type": "array", "items": self._type(name[2:], version, within), **_KEEPS_ALL}
        if name.startswith("{}"):
            values = self._type(name[2:], version, within) | {"nullable": True}
            return {"type": "object", "additionalProperties": values, **_KEEPS_ALL}
        if name in SCALARS or self._described.choices(name):
            return {"type": name if name in SCALARS else "string", **_KEEPS_ALL}
        fields = self._described.objects[name]
        properties = {key: self._field(each, version, (*within, name)) for key, each in fields.items()}
        required = sorted(key for key, each in fields.items() if each.server_requires)
        schema = {"type": "object", "properties": self._once(properties), **_KEEPS_ALL}
        return schema | {"required": required} if required else schema


if __name__ == "__main__":
    print(chart_file(), end="")
