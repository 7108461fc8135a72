"""Differences in loops, patterns, patches and roles."""

from ostiary.analysis.paths import jmespath_path
from ostiary.analysis.reads import paths_read
from ostiary.analysis.walk import find, jmespath_nodes, walk
from ostiary.ir.edits.templates import PatchOperations
from ostiary.ir.judgements import CheckLoop, Matches
from ostiary.ir.match import Roles, leaves
from ostiary.ir.policy import Rule
from ostiary.ir.summary import validation_of
from ostiary.lang.jmespath import tree
from ostiary.lang.pattern.tree import Anchor, Entry
from ostiary.model.wildcard import has_wildcard
from ostiary.tools.linting.differences import Found

_ALWAYS_THERE = ("name", "image", "containers")


def in_rule_parts(rule: Rule) -> Found:
    for node, origin in walk(rule.effect):
        if isinstance(node, CheckLoop) and _may_lack_a_key(node):
            yield "foreach-precondition-missing-key", node.over.preconditions.origin
        # With `=()` or `X()` every matching key is checked, which is never the laxer.
        if isinstance(node, Matches) and any(
            each.wild and each.anchor is Anchor.NONE for each in find(node, Entry)
        ):
            yield "wildcard-label-key", origin
        if isinstance(node, PatchOperations) and not isinstance(node.operations.tree, tree.Literal):
            yield "quoted-value-is-text", origin
    if validation_of(rule.effect) and _counts_roles_elsewhere(rule):
        yield "role-scope", rule.origin


def _may_lack_a_key(loop: CheckLoop) -> bool:
    elements = {"element", *(f"element{depth}" for depth in range(loop.over.depth + 1))}
    for variable, _ in jmespath_nodes(loop.over.preconditions):
        nodes = list(tree.walk(variable)) if isinstance(variable, tree.Variable) else []
        paths = (path for path in map(jmespath_path, nodes) if len(path) > 1 and path[0] in elements)
        has_default = any(isinstance(node, tree.Or) for node in nodes)
        if not has_default and any(path[-1] not in _ALWAYS_THERE for path in paths):
            return True
    return False


def _counts_roles_elsewhere(rule: Rule) -> bool:
    matched = (leaf for leaf in leaves(rule.match) if isinstance(leaf, Roles))
    return any(
        each.cluster_roles or any(has_wildcard(role.partition(":")[0]) for role in each.roles)
        for each in matched
    ) or any(path[:2] in (("request", "roles"), ("request", "clusterRoles")) for path in paths_read(rule))
