"""Words each row, and looks for all of them in a policy or an exception."""

from collections.abc import Iterator

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.walk import Tree, find
from ostiary.ir.comparisons import Compare
from ostiary.ir.image_requirements import RequiredAttestation
from ostiary.ir.policy import Policy, PolicyException
from ostiary.tools.linting.differences import Found
from ostiary.tools.linting.differences.autogen import in_pod_rule
from ostiary.tools.linting.differences.comparisons import in_comparison
from ostiary.tools.linting.differences.queries import in_query, in_query_that_fails_open
from ostiary.tools.linting.differences.rule_parts import in_rule_parts
from ostiary.tools.linting.problems import Problem
from ostiary.tools.linting.written import can_deny, deciding_queries, written_rules

# What happens in Kyverno, for each row.
ROWS = {
    "autogen-json-patch": "applies this JSONPatch to a Pod controller with the Pod's paths",
    "autogen-variables": "evaluates this variable on a Pod controller itself, not on its template",
    "autogen-metadata": "gives an error when this sets the metadata of a Pod controller's template",
    "autogen-object-namespace": "looks for the name or namespace in a Pod controller's template, which has none",
    "autogen-spelling": "rewrites this for Pod controllers as text, which misses or spoils a part",
    "autogen-namespace": "looks for the namespace in a Pod controller's template, which has none",
    "autogen-element-scope": "drops this setting from its rules for Pod controllers",
    "autogen-assert": "evaluates an expression here on a Pod controller itself, not on its template",
    "assert-on-delete": "also judges a deletion by this tree, since the rule names no operations",
    "assert-typed-parts": "finds the operation unequal to any text, and a missing oldObject unequal to null",
    "autogen-empty-any": "drops this empty list from its rules for Pod controllers",
    "foreach-precondition-missing-key": "gives an error for an element that lacks the key, which is skipped here",
    "notin-own-value": "finds a list that holds only this value to be not in it",
    "negative-range": "misreads a range that starts below zero",
    "number-as-float": "compares this number as a float, or as the text of one",
    "operands-not-compared": "takes this for false when it cannot compare the two sides",
    "duration-overflow": "takes a number too large for a duration to be less than this one",
    "wildcard-label-key": "checks an arbitrary one of the keys that this matches",
    "quoted-value-is-text": "reads a quote or a line break in a value here as syntax",
    "reference-not-a-path": "gives an error for a $( ) that is no path and is not escaped",
    "sort-in-place": "reorders the list itself, for whatever reads it after sort_by",
    "role-scope": "also counts a RoleBinding in another namespace than the object's",
    "semver-negated-wildcard": "finds no version to be outside a wildcard such as !1.x",
    "sum-of-nothing": "gives an error for the sum or the average of an empty list",
    "external-url-by-name": "resolves the host's name, which is judged here as it is written",
    "time-layout-of-digits": "reads the time as seconds since 1970 when the layout is all digits",
    "year-zero": "puts a time that has no year in the year 0, not 1",
    "number-as-text": "rounds a number of more than seven digits that is given to this function",
    "requesters-template": "evaluates what a request or a lookup puts here, which stays text in Ostiary",
    "semver-not-a-version": "reads text that is no version as 0.0.0, where this policy ignores Ostiary's error",
    "sum-of-one-item": "takes any one item for its own sum, where this policy ignores Ostiary's error",
}


def check_differences(compiled: Policy | PolicyException, schemas: Schemas) -> Iterator[Problem]:
    if isinstance(compiled, Policy):
        found = _in_policy(compiled, schemas)
    else:
        found = _in_expressions(compiled, compiled.conditions, schemas)
    for row, origin in (*found, *((note.topic, note.origin) for note in compiled.notes)):
        message = (
            f'Kyverno {ROWS[row]}, so it may deny what Ostiary allows; see "{row}" in docs/differences.md'
        )
        yield Problem("differs-from-kyverno", "note", message, origin)


def _in_policy(policy: Policy, schemas: Schemas) -> Found:
    for rule in filter(can_deny, written_rules(policy)):
        yield from _in_expressions(
            rule, [each.conditions for each in find(rule, RequiredAttestation)], schemas
        )
        yield from in_rule_parts(rule)
        if not policy.fail_closed:
            for query in deciding_queries(rule):
                yield from in_query_that_fails_open(query)
        if any(each.generated_from == rule.name for each in policy.rules):
            yield from in_pod_rule(rule)


def _in_expressions(root: Tree, granting: Tree, schemas: Schemas) -> Found:
    """`granting` holds those of its conditions that let something in."""
    for query in deciding_queries(root):
        yield from in_query(query, schemas)
    grants = list(find(granting, Compare))
    for compare in find(root, Compare):
        yield from in_comparison(compare, granting=compare in grants)
