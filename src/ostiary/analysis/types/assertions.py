"""Checks an assertion tree against the type of what it is about."""

from ostiary.analysis.types.names import RuleNames
from ostiary.analysis.types.survey import Site, Survey
from ostiary.analysis.types.variants import UNKNOWN, Types, classes_of, describe, items_of, values_of, written
from ostiary.ir.assertions import AssertionTree, Asserts, Branch, Branches, InOrder
from ostiary.ir.expressions import Constant, JmesPath


def check_asserts(survey: Survey, names: RuleNames, node: Asserts) -> None:
    subject = names.lenient().query(node.subject)
    for assertion in node.any + node.all:
        site = Site(assertion.origin, errs=not node.any, conditional=True)
        _check_tree(survey, names, assertion.tree, subject, site)


def _check_tree(survey: Survey, names: RuleNames, tree: AssertionTree, types: Types, site: Site) -> None:
    """CEL in a tree is left unchecked."""
    survey.steps.take()
    match tree:
        case Branches(branches):
            for branch in branches:
                _check_branch(survey, names, branch, types, site.within(branch.written))
        case InOrder(items):
            _require(survey, {list}, "a list", types, site)
            for at, item in enumerate(items):
                _check_tree(survey, names, item, items_of(types) or UNKNOWN, site.within(at))
        case Constant(value) if value is not None:
            classes = {int, float} if type(value) in (int, float) else {type(value)}
            _require(survey, classes, describe(written(value)), types, site)
        case JmesPath():
            names.query(tree, types)


def _check_branch(survey: Survey, names: RuleNames, branch: Branch, types: Types, site: Site) -> None:
    found = UNKNOWN
    if isinstance(branch.step, str):
        found = survey.field(types, branch.step, site).types
    elif isinstance(branch.step, JmesPath):
        found = names.query(branch.step, types)
    inner = names.inner()
    inner.give({name: UNKNOWN for name in (branch.index_name, branch.value_name) if name})
    if branch.for_each:
        _require(survey, {list, dict}, "a list or an object", found, site)
        found = items_of(found) or values_of(found) or UNKNOWN
    _check_tree(survey, inner, branch.expects, found, site)


def _require(survey: Survey, wanted: set[type], name: str, types: Types, site: Site) -> None:
    classes = classes_of(types)
    if classes and not classes & wanted:
        survey.mismatch(site, f"the assertion expects {name}, but this is {describe(types)}")
