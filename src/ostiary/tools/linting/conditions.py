"""What the syntax trees of conditions tell: whether one is constant, and which fields they name."""

import re
from collections.abc import Iterable

from ostiary.backends.python.bindings import compile_expression
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.facts.files import FileFacts
from ostiary.ir.bindings import Condition
from ostiary.lang.cel import tree as cel
from ostiary.lang.jmespath import tree as jmespath
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.request import request_for
from ostiary.model.values import Json
from ostiary.tools.linting.expressions import expressions_in
from ostiary.tools.linting.queries import query_nodes

_STEP = re.compile(r"\[(\d+)\]|([^.\[]+)")


def constant_value(condition: Condition, document: Document) -> Json:
    """What a condition gives for every request, or None if that may vary."""
    test = compile_expression(condition.test)
    if test.reads != frozenset() or not condition.origin.path:
        return None
    field = _field_at(document, condition.origin.path)
    # A call may read the clock or the cluster, though it reads no name.
    if any(isinstance(node, cel.Call | jmespath.Call) for node in _nodes(field)):
        return None
    try:
        return test.run(root_scope(Context(request_for({}), FileFacts())))
    except (EvalError, BudgetExceeded):
        return None


def named_keys(fields: Iterable[Field]) -> set[str]:
    """The fields that the expressions select, and the strings that they may use as keys."""
    keys: set[Json] = set()
    for node in (node for field in fields for node in _nodes(field)):
        if isinstance(node, cel.Select):
            keys.add(node.field)
        elif isinstance(node, cel.Literal | jmespath.Literal):
            values = node.value if isinstance(node.value, list) else [node.value]
            keys.update(each for each in values if isinstance(each, str))
    return keys


def _nodes(field: Field) -> list[cel.Node | jmespath.Node]:
    return [*(node for each in expressions_in(field) for node in cel.walk(each.tree)), *query_nodes(field)]


def _field_at(document: Document, path: str) -> Field:
    field = Field.root(document)
    for index, key in _STEP.findall(path):
        field = list(field)[int(index)] if index else field[key]
    return field
