"""Walks a tree, paying for every step. Text that comes from a request runs here, and never as code."""

import operator
from collections.abc import Callable
from functools import partial

from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.authored import is_authored
from ostiary.lang.jmespath.functions.catalog import ALL_FUNCTIONS
from ostiary.lang.jmespath.names import read_name
from ostiary.lang.jmespath.splicing import spliced
from ostiary.lang.jmespath.templates import Marked, unescape
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.jmespath.values import (
    NUMBERS,
    Missing,
    QueryError,
    as_text,
    flatten,
    is_true,
    unresolved,
    weigh,
)
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError, SourceError
from ostiary.model.values import Json, equal

ORDERINGS: dict[str, Callable[[Json, Json], bool]] = {
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
}
_MAX_EXPANSIONS = 16
_EXPANSIONS = "open expansions"


def interpret(node: Node, scope: Scope, current: Json = None) -> Json:
    """Give the value, with null for a missing key."""
    found = evaluate(node, scope, current)
    return None if found.__class__ is Missing else found


def evaluate(node: Node, scope: Scope, current: Json) -> Json:
    """Give the value, or Missing."""
    scope.context.charge(1)
    match node:
        case tree.Literal(value):
            return value
        case tree.Chain(left, right, piped):
            if piped:
                return interpret(right, scope, interpret(left, scope, current))
            found = evaluate(left, scope, current)
            return found if found.__class__ is Missing else evaluate(right, scope, found)
        case tree.Field(key):
            name = evaluate(key, scope, None)
            return current.get(name, Missing(name)) if isinstance(current, dict) else None
        case tree.Name(name, or_old):
            return read_name(scope, name, or_old)
        case tree.Current():
            return current
        case tree.Variable(expression, source):
            found = evaluate(expression, scope, None)
            return unresolved(found, source) if found.__class__ is Missing else found
        case tree.Text(parts):
            return "".join([as_text(scope.context, evaluate(part, scope, None)) for part in parts])
        case tree.Expand(value):
            return expand(scope, evaluate(value, scope, None))
        case tree.Evaluate(text):
            values = [evaluate(part, scope, None) for part in text.parts]
            return evaluate(spliced(scope.context, node, values), scope, current)
        case tree.Or(left, right):
            found = interpret(left, scope, current)
            return found if is_true(found) else interpret(right, scope, current)
        case tree.And(left, right):
            found = interpret(left, scope, current)
            return evaluate(right, scope, current) if is_true(found) else found
        case tree.Not(operand):
            return not is_true(interpret(operand, scope, current))
        case tree.Compare(name, left, right):
            return _compare(name, interpret(left, scope, current), interpret(right, scope, current))
        case tree.Call(name, arguments):
            values = [interpret(argument, scope, current) for argument in arguments]
            sizes = (len(value) for value in values if isinstance(value, str | list | dict))
            scope.context.charge(sum(sizes) // 4)
            return ALL_FUNCTIONS[name].call(scope.context, values)
        case tree.Let(names, parts, body):
            bound = {
                each.name: interpret(part, scope, current) for each, part in zip(names, parts, strict=True)
            }
            return evaluate(body, scope.child(bound), current)
        case tree.Reference(body):
            return partial(interpret, body, scope)
        case tree.Forgiving(source):
            try:
                return interpret(source, scope, current)
            except QueryError:
                return None
    return _collection(node, scope, current)


def _collection(node: Node, scope: Scope, current: Json) -> Json:
    built: Json = None
    match node:
        case tree.Index(position):
            inside = isinstance(current, list) and -len(current) <= position < len(current)
            return current[position] if inside else None
        case tree.Slice(start, stop, step):
            return current[start:stop:step] if isinstance(current, list) else None
        case tree.Values(source):
            found = evaluate(source, scope, current)
            return list(found.values()) if isinstance(found, dict) else None
        case tree.Flatten(source):
            found = evaluate(source, scope, current)
            return flatten(found) if isinstance(found, list) else None
        case tree.Project(source, each, condition):
            found = evaluate(source, scope, current)
            if not isinstance(found, list):
                return None
            kept = (item for item in found if condition is None or is_true(interpret(condition, scope, item)))
            return [value for item in kept if (value := interpret(each, scope, item)) is not None]
        case tree.ListOf(items, guarded) if not guarded or current is not None:
            built = [interpret(item, scope, current) for item in items]
        case tree.MapOf(keys, values, guarded) if not guarded or current is not None:
            pairs = zip(keys, values, strict=True)
            built = {interpret(key, scope): interpret(value, scope, current) for key, value in pairs}
    if may_repeat(node):
        weigh(scope.context, built)
    return built


def may_repeat(node: Node) -> bool:
    """Tell whether this is a selection like `[@, @]`, which doubles a value at almost no other cost."""
    if not isinstance(node, tree.ListOf | tree.MapOf) or not node.guarded:
        return False
    parts = node.items if isinstance(node, tree.ListOf) else node.values
    keys = {
        part.key.value
        for part in parts
        if isinstance(part, tree.Field) and isinstance(part.key, tree.Literal)
    }
    return len(parts) > max(len(keys), 1)


def _compare(name: str, left: Json, right: Json) -> bool | None:
    if name in ORDERINGS:
        return (
            ORDERINGS[name](left, right) if left.__class__ in NUMBERS and right.__class__ in NUMBERS else None
        )
    return equal(left, right) == (name == "eq")


def expand(scope: Scope, value: Json) -> Json:
    """Substitute the variables in a value that the policy's author wrote. Any other value stays as it is."""
    context = scope.context
    if value.__class__ is not str or "{{" not in value or not is_authored(context, value):
        return value
    context.charge(len(value))
    try:
        marked = Marked(value)
        template = marked.joined(unescape(marked.text), expanding=True)
    except SourceError as error:
        raise EvalError(f"failed to resolve a template in a context entry: {error.problem}") from None
    depth = context.memo.get(_EXPANSIONS, 0)
    if depth >= _MAX_EXPANSIONS:
        raise EvalError(
            f"variables are nested more than {_MAX_EXPANSIONS} deep; use {{{{- ... }}}} to stop at one"
        )
    context.memo[_EXPANSIONS] = depth + 1
    try:
        return evaluate(template, scope, None)
    finally:
        context.memo[_EXPANSIONS] = depth
