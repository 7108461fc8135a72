"""Tests `webhookConfiguration.matchConditions` again, since only a webhook that Ostiary registers has them."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.analysis.reads import may_read
from ostiary.analysis.walk import cel_nodes
from ostiary.dialects.admission.expressions import read_conditions
from ostiary.documents.fields import Field
from ostiary.ir.effects import Generate, Mutate, MutateExisting
from ostiary.ir.expressions import Cel
from ostiary.ir.policy import Policy, Rule
from ostiary.lang.cel import tree
from ostiary.lang.cel.environment import KUBERNETES, Environment

_NAMES = frozenset({"object", "oldObject", "request"})


def with_webhook_conditions(
    rules: Sequence[Rule], field: Field, fail_closed: bool
) -> tuple[list[Rule], list[str]]:
    """Return the rules, and a warning for each condition that is left to the API server."""
    conditions = read_conditions(field, Environment(_NAMES, KUBERNETES), skip_on_error=not fail_closed)
    chained = sum(isinstance(rule.effect, Mutate) and rule.generated_from is None for rule in rules) > 1
    tested, warnings = [], []
    for item, condition in zip(field, conditions, strict=True):
        names = {node.name for node, _ in cel_nodes(condition) if isinstance(node, tree.Name)}
        reads_object = "object" in names or may_read(condition, "request", "object")
        # Ostiary may lack the right to ask the first; the second would see the policy's own edits.
        if "authorizer" in names or (chained and reads_object):
            warnings.append(
                f"{item.path}: has effect only through the webhook that `serve --cluster` registers"
            )
        else:
            tested.append(replace(condition, webhook_only=True))
    return [
        rule
        if isinstance(rule.effect, Generate | MutateExisting)
        else replace(rule, conditions=(*tested, *rule.conditions))
        for rule in rules
    ], warnings


def guarded(policy: Policy) -> Policy:
    """Mark a policy whose every rule tests all its conditions, and which so needs no webhook of its own."""
    sources = {source for _, source in policy.webhook.match_conditions}
    if sources and all(sources <= _tested(rule) for rule in policy.rules):
        return replace(policy, webhook=replace(policy.webhook, guarded=True))
    return policy


def _tested(rule: Rule) -> set[str]:
    return {each.test.source for each in rule.conditions if isinstance(each.test, Cel)}
