"""Finds the JMESPath expressions in a classic policy's document."""

from collections.abc import Iterator
from contextlib import suppress

from ostiary.documents.fields import Field
from ostiary.lang.jmespath.templates import parse_query, parse_template
from ostiary.lang.jmespath.tree import Node, walk
from ostiary.model.errors import SourceError

_WITHOUT_BRACES = ("jmesPath", "list")


def query_nodes(field: Field) -> Iterator[Node]:
    """Every node of the variables and queries under a field. Plain text comes as a Literal."""
    if isinstance(field.value, list):
        for item in field:
            yield from query_nodes(item)
    elif isinstance(field.value, dict):
        for key, value in field.value.items():
            if key in _WITHOUT_BRACES and isinstance(value, str):
                # Beside a value or a call, the query starts from that and not from the rule's names.
                from_names = key == "list" or field.value.keys() <= {"jmesPath", "default"}
                with suppress(SourceError):
                    yield from walk(parse_query(value, rooted_at_scope=from_names))
            else:
                yield from query_nodes(field[key])
    elif isinstance(field.value, str):
        with suppress(SourceError):  # It is no template: the policy compiled.
            yield from walk(parse_template(field.value))
