"""Names the policies with which Ostiary may allow what Kyverno denies, by their rows in docs/differences.md."""

from collections.abc import Iterator

from ostiary.dialects.units import dialect_of
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.policy import Policy, PolicyException
from ostiary.tools.linting.cel_differences import in_cel_policy
from ostiary.tools.linting.classic_differences import in_classic_exception, in_classic_policy
from ostiary.tools.linting.problems import Problem

# What happens in Kyverno, for each row.
ROWS = {
    "autogen-json-patch": "applies this JSONPatch to a Pod controller with the Pod's paths",
    "autogen-variables": "evaluates this variable on a Pod controller itself, not on its template",
    "autogen-metadata": "gives an error when this sets the metadata of a Pod controller's template",
    "autogen-object-namespace": "looks for the name or namespace in a Pod controller's template, which has none",
    "autogen-spelling": "rewrites this for Pod controllers as text, which misses or spoils a part",
    "autogen-namespace": "looks for the namespace in a Pod controller's template, which has none",
    "autogen-element-scope": "drops this setting from its rules for Pod controllers",
    "autogen-empty-any": "drops this empty list from its rules for Pod controllers",
    "foreach-precondition-missing-key": "gives an error for an element that lacks the key, which is skipped here",
    "mutate-list-missing": "gives an error for an object that lacks this list",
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
}


def check_differences(compiled: Policy | PolicyException, document: Document) -> Iterator[Problem]:
    spec, dialect = Field.root(document)["spec"], dialect_of(compiled.ref)
    if isinstance(compiled, PolicyException):
        found = in_classic_exception(spec) if dialect == "classic" else iter(())
    elif dialect == "classic":
        found = in_classic_policy(compiled, spec)
    else:
        found = in_cel_policy(compiled, spec) if dialect == "policies" else iter(())
    for row, field in found:
        message = (
            f'Kyverno {ROWS[row]}, so it may deny what Ostiary allows; see "{row}" in docs/differences.md'
        )
        yield Problem("differs-from-kyverno", "note", message, field.origin)
