"""Picks the parts of a policy that a check is about."""

from ostiary.analysis.walk import Tree, find, walk
from ostiary.ir.comparisons import Compare
from ostiary.ir.effects import Mutate, Validate, VerifyImages
from ostiary.ir.expressions import JmesPath
from ostiary.ir.judgements import Deny, Matches
from ostiary.ir.policy import Policy, Rule


def written_rules(policy: Policy) -> list[Rule]:
    """All but those derived for Pod controllers, so that each problem is told once."""
    return [rule for rule in policy.rules if rule.generated_from is None]


def can_deny(rule: Rule) -> bool:
    """A mutation denies when it is an error."""
    return isinstance(rule.effect, Validate | VerifyImages | Mutate)


def deciding_queries(root: Tree) -> list[JmesPath]:
    """The queries and templates that can change a verdict, which a message cannot."""
    messages = {id(node.message) for node, _ in walk(root) if isinstance(node, Matches | Deny | Compare)}
    return [query for query in find(root, JmesPath) if id(query) not in messages]
