"""The parts of a rule about Pods that Kyverno does not carry over to their controllers."""

from ostiary.analysis.paths import cel_path
from ostiary.analysis.reads import paths_read
from ostiary.analysis.walk import find, walk
from ostiary.ir.comparisons import EMPTY_ANY, Compare
from ostiary.ir.edits.patches import ApplyConfiguration, ComputedPatch
from ostiary.ir.effects import Mutate
from ostiary.ir.expressions import Cel
from ostiary.ir.judgements import CheckLoop, Matches
from ostiary.ir.policy import Rule
from ostiary.lang.cel import tree as cel
from ostiary.tools.linting.differences import Found
from ostiary.tools.linting.written import deciding_queries

_OBJECTS = ("object", "oldObject")
_REWRITTEN = [(name, part) for name in _OBJECTS for part in ("spec", "metadata")]
_NOT_IN_A_TEMPLATE = [(name, "metadata", key) for name in _OBJECTS for key in ("name", "namespace")]


def in_pod_rule(rule: Rule) -> Found:
    for node, origin in walk(rule):
        match node:
            case Compare() if node.source == EMPTY_ANY:
                yield "autogen-empty-any", origin
            case CheckLoop(over, Matches(), element_scope=False):
                yield "autogen-element-scope", over.origin
            case ComputedPatch(operations):
                yield "autogen-json-patch", operations.origin
            case ApplyConfiguration(configuration) if any(map(_sets_metadata, cel.walk(configuration.tree))):
                yield "autogen-metadata", configuration.origin
    for query in deciding_queries(rule):
        if ("request", "object", "metadata", "namespace") in paths_read(query):
            yield "autogen-namespace", query.origin
    yield from _in_cel(rule)


def _in_cel(rule: Rule) -> Found:
    variables = list(find(rule.bindings, Cel)) if isinstance(rule.effect, Mutate) else []
    of_the_webhook = list(find([each for each in rule.conditions if each.webhook_only], Cel))
    for expression in (each for each in find(rule, Cel) if each not in of_the_webhook):
        paths = set(map(cel_path, cel.walk(expression.tree)))
        if expression in variables:
            if not paths.isdisjoint(_REWRITTEN):
                yield "autogen-variables", expression.origin
            continue
        if any(map(_misleads_a_textual_rewrite, cel.walk(expression.tree))):
            yield "autogen-spelling", expression.origin
        if not paths.isdisjoint(_NOT_IN_A_TEMPLATE):
            yield "autogen-object-namespace", expression.origin


def _misleads_a_textual_rewrite(node: cel.Node) -> bool:
    """Kyverno replaces the text `object.spec` wherever it stands, and no other spelling of it."""
    if isinstance(node, cel.Literal):
        return isinstance(node.value, str) and any(".".join(each) in node.value for each in _REWRITTEN)
    return cel_path(node) in _REWRITTEN and cel.dotted_name(node) is None


def _sets_metadata(node: cel.Node) -> bool:
    if not isinstance(node, cel.ObjectLiteral):
        return False
    keys = (entry.key.value for entry in node.entries if isinstance(entry.key, cel.Literal))
    return node.type_name == "Object" and "metadata" in keys
