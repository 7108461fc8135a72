"""Finds the CEL expressions in a policy's document."""

from collections.abc import Iterator

from msgspec import Struct

from ostiary.documents.fields import Field
from ostiary.lang.cel.parser import parse
from ostiary.lang.cel.tree import Node
from ostiary.model.errors import SourceError

MACROS = ("all", "exists", "exists_one", "existsOne", "map", "filter", "sortBy")
PAIR_MACROS = ("transformList", "transformMap", "transformMapEntry")
_KEYS = ("expression", "messageExpression", "valueExpression")
# These hold objects to create or to compare with, in which `expression` is just a word.
_DATA = ("data", "pattern", "anyPattern", "patchStrategicMerge", "value", "default")


class Expression(Struct, frozen=True):
    field: Field
    tree: Node
    variable: str = ""  # the name that it is bound to under `variables`


def expressions_in(field: Field, variable: str = "") -> Iterator[Expression]:
    """Yield them with a rule's variables before all that may read those."""
    if isinstance(field.value, list):
        for item in field:
            named = field.path.endswith("variables") and isinstance(item.value, dict)
            yield from expressions_in(item, str(item.value.get("name")) if named else "")
    elif isinstance(field.value, dict):
        for key in sorted(field.value, key=lambda key: key != "variables"):
            if key in _KEYS and isinstance(field.value[key], str):
                try:
                    yield Expression(field[key], parse(field.value[key]), variable)
                except SourceError:
                    continue  # It is not CEL: the policy compiled.
            elif key not in _DATA:
                yield from expressions_in(field[key])
