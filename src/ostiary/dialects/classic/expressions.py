"""Reads the fields of a rule that hold JMESPath, and finds all of them."""

from collections.abc import Iterator
from functools import lru_cache

from ostiary.documents.fields import Field
from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.templates import parse_query, parse_template, parse_text
from ostiary.model.errors import SourceError

# Below these keys is the user's own data, where `list` and `jmesPath` are keys like any other.
DATA_KEYS = ("pattern", "anyPattern", "patchStrategicMerge", "data", "key", "value", "default")
CEL_KEYS = ("cel", "celPreconditions")
WITHOUT_VARIABLES = (*CEL_KEYS, "assert")  # Below these, `{{ }}` and `$( )` are plain text.

_LEFT_OUT = JmesPath(tree.Literal(""))
# A rule's text is searched several times, and again in each of its rules for pod controllers.
_parse_string = lru_cache(maxsize=128)(parse_template)
_parse_query = lru_cache(maxsize=128)(parse_query)


def read_template(field: Field) -> JmesPath:
    """Read any value that may hold variables."""
    try:
        return JmesPath(parse_template(field.value), field.origin)
    except SourceError as error:
        list(expressions_in(field, in_data=True))  # This names the very string, if it is not a key.
        raise field.error(str(error)) from None


def read_query(field: Field, *, rooted_at_scope: bool = True) -> JmesPath:
    with field.compiling():
        return JmesPath(_parse_query(field.required().text(), rooted_at_scope=rooted_at_scope), field.origin)


def read_search(field: Field) -> JmesPath | None:
    """Read a query over a value that is given to it, if there is one."""
    return read_query(field, rooted_at_scope=False) if field.text() else None


def read_text(field: Field, default: str = "") -> JmesPath:
    """Read a string that may hold variables."""
    text = field.text() or default
    with field.compiling():
        return JmesPath(parse_text(text), field.origin) if text else _LEFT_OUT


def read_message(field: Field) -> JmesPath | None:
    with field.compiling():
        return JmesPath(parse_text(field.text(), expanding=False), field.origin) if field.text() else None


def fixed_text(field: Field) -> str:
    """A string, or nothing if variables decide it."""
    return "" if "{{" in field.text() else field.text()


def refuse_broken_variables(field: Field) -> None:
    """A variable that does not parse breaks a rule wherever it stands, even where nothing fills it in."""
    list(expressions_in(field))


def expressions_in(field: Field, *, in_data: bool = False) -> Iterator[tuple[Field, tree.Node]]:
    """Yield each template and each expression over the scope that is at or below a field."""
    if isinstance(field.value, str):
        if "{{" in field.value:
            with field.compiling():
                yield field, _parse_string(field.value)
    elif isinstance(field.value, list):
        for item in field:
            yield from expressions_in(item, in_data=in_data)
    elif isinstance(field.value, dict):
        for key in field.value:
            inner = field[key]
            if "{{" in key:
                yield from expressions_in(inner.holding(key))
            if not in_data and key in ("list", "jmesPath") and inner.text():
                over_scope = key == "list" or (field.path.endswith(".variable") and not field["value"])
                yield inner, read_query(inner, rooted_at_scope=over_scope).tree
            elif in_data or key not in WITHOUT_VARIABLES:
                yield from expressions_in(inner, in_data=in_data or key in DATA_KEYS)
