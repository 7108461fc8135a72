"""Finds the places that an expression reads its value from."""

from collections.abc import Iterator

from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.scope import Scope
from ostiary.model.places import FieldPath, Place


def places_read(node: tree.Node, scope: Scope, keys: FieldPath | None = ()) -> Iterator[Place]:
    """A chain of fields gives its end, and a filter the items that it keeps.

    `keys` follow the node's value. With None, something else does, and the node's own place would tell nothing.
    """
    match node:
        case tree.Name() if keys is not None:
            yield Place(interpret(node, scope), keys)
        case tree.Chain(left, right):
            after = _keys_of(right)
            yield from places_read(left, scope, None if after is None or keys is None else after + keys)
        case tree.Project(source, _, condition) if condition is not None:
            kept = interpret(tree.Project(source, tree.Current(), condition), scope)
            yield from (Place(item, _first_keys(condition)) for item in kept or ())
        case tree.Project(source):
            yield from places_read(source, scope, None)
        case tree.Reference() | tree.Evaluate():
            pass
        case _:
            for part in tree.children(node):
                yield from places_read(part, scope, None if keys is None else ())


def _keys_of(node: tree.Node) -> FieldPath | None:
    """None unless it is a plain chain of fields from the current value."""
    match node:
        case tree.Field(tree.Literal(key)):
            return (key,)
        case tree.Index(position) if position >= 0:
            return (position,)
        case tree.Current():
            return ()
        case tree.Chain(left, right):
            first, second = _keys_of(left), _keys_of(right)
            return None if first is None or second is None else first + second
    return None


def _first_keys(condition: tree.Node) -> FieldPath:
    """The field that a filter tests, if it tests just one."""
    if (keys := _keys_of(condition)) is not None:
        return keys
    if not isinstance(condition, tree.Compare | tree.Not | tree.Call):
        return ()
    return next(filter(None, map(_first_keys, tree.children(condition))), ())
