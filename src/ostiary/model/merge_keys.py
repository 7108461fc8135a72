"""How the lists and maps of Kubernetes' built-in kinds merge, from the API server's OpenAPI schemas.

`merge_keys.json` holds only the fields that lead to such a rule. `tests/model/test_merge_keys.py` rebuilds
it from a real API server.
"""

from functools import cache
from pathlib import Path

import orjson
from msgspec import Struct

from ostiary.model.values import Json


class Shape(Struct, frozen=True):
    """How the value of one field merges."""

    known: bool = False  # the value is part of a built-in type
    type_name: str = ""  # of the value, or of its items
    patch_merges: bool = False  # a strategic merge patch merges the list, and does not replace it
    patch_key: str = ""
    list_type: str = ""  # for server-side apply: map or set; a known list with neither is atomic
    list_keys: tuple[str, ...] = ()
    atomic: bool = False  # server-side apply replaces the object whole

    def field(self, name: str) -> "Shape":
        """The shape of a field of this object, or of this list's items."""
        fields = _fields_of(self.type_name)
        return fields.get(name) or (_PLAIN if self.known else _UNKNOWN)


_PLAIN = Shape(known=True, list_type="atomic")
_UNKNOWN = Shape()


def shape_of(api_version: str, kind: str) -> Shape:
    """The shape of a whole object. Of a custom kind only the metadata is known."""
    name = _table()["kinds"].get(f"{api_version.rpartition('/')[0]}/{kind}")
    return Shape(known=name is not None, type_name=name or "CustomResource")


@cache
def _table() -> Json:
    return orjson.loads(Path(__file__).with_suffix(".json").read_bytes())


@cache
def _fields_of(type_name: str) -> dict[str, Shape]:
    return {
        name: Shape(
            True,
            rule.get("type", ""),
            "patchKey" in rule,
            rule.get("patchKey", ""),
            rule.get("list", "atomic"),
            tuple(rule.get("keys", ())),
            rule.get("atomic", False),
        )
        for name, rule in _table()["types"].get(type_name, {}).items()
    }
