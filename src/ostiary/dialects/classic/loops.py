"""Reads what every `foreach` has: a list, and for each element its context and preconditions."""

from ostiary.dialects.classic.conditions import read_conditions
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.expressions import read_query
from ostiary.documents.fields import Field
from ostiary.ir.loops import Iteration

LOOP_KEYS = ("list", "context", "preconditions")

_MAX_DEPTH = 6


def read_loop(field: Field, depth: int = 0) -> Iteration:
    items = read_query(field["list"])
    if depth >= _MAX_DEPTH:
        raise field.error(
            f"foreach nested more than {_MAX_DEPTH} deep is not supported; flatten a list with []"
        )
    context, preconditions = read_context(field["context"]), read_conditions(field["preconditions"])
    return Iteration(items, depth, context, preconditions, field.origin)
