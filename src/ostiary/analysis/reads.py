"""What expressions read: names in their scope, and paths below those. An answer may be too wide, never too narrow."""

from collections.abc import Iterator

from ostiary.analysis.paths import ValuePath, cel_path, jmespath_path
from ostiary.analysis.unseen_text import expands_templates
from ostiary.analysis.walk import Tree, find, walk
from ostiary.ir.expressions import Cel, JmesPath
from ostiary.ir.validations import Violations
from ostiary.lang.cel import tree as cel
from ostiary.lang.jmespath import tree as jmespath

# Every other path is below this one. It is read by `{{ @ }}`, and by text that is known only at run time.
WHOLE_SCOPE: ValuePath = ()


def paths_read(root: Tree) -> frozenset[ValuePath]:
    """The paths whose values, or anything within those, the expressions under a node may read."""
    paths = {WHOLE_SCOPE} if expands_templates(root) else set()
    for node, _ in walk(root):
        if isinstance(node, Cel):
            # The rest are the variables of loops, and the first words of functions such as `math.ceil`.
            names = {name.partition(".")[0] for name in node.reads}
            paths.update(path for path in _cel_paths(node.tree) if path[0] in names)
        elif isinstance(node, JmesPath):
            paths.update(_jmespath_paths(node.tree))
        elif isinstance(node, Violations):
            paths.update((("input",), ("data",)))
    return frozenset(paths)


def may_read(root: Tree, *path: str) -> bool:
    """Tell whether an expression may read the value at a path, a part of it, or something that holds it."""
    return any(read[: len(path)] == path[: len(read)] for read in paths_read(root))


def names_queried(root: Tree) -> frozenset[str] | None:
    """The scope names that the queries and templates may read, or None for any."""
    return jmespath.names_read(*(query.tree for query in find(root, JmesPath)))


def _cel_paths(node: cel.Node) -> Iterator[ValuePath]:
    if path := cel_path(node):
        yield path
        return
    for child in cel.children(node):
        yield from _cel_paths(child)


def _jmespath_paths(node: jmespath.Node) -> Iterator[ValuePath]:
    path = jmespath_path(node)
    if path[:1] == ("@",) or (isinstance(node, jmespath.Evaluate) and node.rooted):
        yield WHOLE_SCOPE
    elif path:
        yield path
        if jmespath.Name("request.object", or_old=True) in jmespath.walk(node):
            yield ("request", "oldObject", *path[2:])
    else:
        for child in jmespath.children(node):
            yield from _jmespath_paths(child)
