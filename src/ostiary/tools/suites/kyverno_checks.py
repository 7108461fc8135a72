"""The `checks` of a Kyverno test: assertion trees about the results that other trees pick."""

from collections.abc import Iterator

from ostiary.backends.python.assertions.trees import Departure, compile_tree
from ostiary.dialects.assertion_trees import TreeReader
from ostiary.documents.fields import Field
from ostiary.ir.effects import Delete, Generate, Mutate, MutateExisting, Validate, VerifyImages
from ostiary.ir.policy import Rule
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.result import Result
from ostiary.model.values import Json, JsonObject
from ostiary.tools.inputs.side_files import fields
from ostiary.tools.suites.coverage import rule_key
from ostiary.tools.suites.kyverno_order import TurnAnswer
from ostiary.tools.suites.kyverno_suite import Suite
from ostiary.tools.suites.outcome import Row, RowCheck, RowSelection, SuiteReport

_RULE_TYPES = {
    Validate: "Validation",
    Mutate: "Mutation",
    MutateExisting: "Mutation",
    Generate: "Generation",
    VerifyImages: "ImageVerify",
    Delete: "Deletion",
}


class _WrittenTree:
    def __init__(self, field: Field) -> None:
        self._field = field
        self._judge = compile_tree(TreeReader().tree(field)) if field else None

    def departures(self, value: Json) -> list[Departure]:
        """A tree that was left out holds of anything. One that gives an error stops the suite."""
        try:
            return (
                self._judge(root_scope(Context(request_for({}), FactTable())), value) if self._judge else []
            )
        except (EvalError, BudgetExceeded) as error:
            raise self._field.error(str(error)) from None


class TreeCheck:
    """One item of `checks`. The results that it picks must fit `assert`, and must not fit `error`."""

    def __init__(self, field: Field) -> None:
        check = fields(field, "match", "assert", "error")
        picking = fields(check["match"], "resource", "policy", "rule")
        self._place = field.path
        self._resource, self._policy, self._rule = (
            _WrittenTree(picking[key]) for key in ("resource", "policy", "rule")
        )
        self._trees = {key: _WrittenTree(check[key]) for key in ("assert", "error") if check[key]}
        if not self._trees:
            raise check.error("needs assert or error")

    def run(self, suite: Suite, selection: RowSelection, report: SuiteReport) -> None:
        picked = list(self._picked(suite))
        if not picked:
            row = Row(self._place, "", "*", "assert")
            report.checks.append(
                RowCheck(row, "*", True, "Not found", leniency="it matches no result", counted=False)
            )
        for answer, rule, result in picked:
            name, identity = answer.policy.ref.name, answer.subject.identity
            if not (selection.takes_entry(name, rule.name) and selection.takes_resource(identity.name)):
                continue
            for key, tree in self._trees.items():
                found = tree.departures(_described(answer, rule, result))
                reason = "; ".join(f"{each.path()}: {each.problem}" for each in found)
                holds = bool(found) == (key == "error")
                unexpected = "" if holds else "The assertion succeeded but was expected to fail"
                row = Row(name, rule.name, identity.name, key)
                report.checks.append(
                    RowCheck(row, str(identity), holds, reason or unexpected or "Ok", result.message)
                )
                if holds:
                    report.rules[rule_key(answer.policy, rule)].outcomes.add(result.status)

    def _picked(self, suite: Suite) -> Iterator[tuple[TurnAnswer, Rule, Result]]:
        for subject in suite.subjects:
            for answer in () if self._resource.departures(subject.body) else suite.answers(subject):
                if not self._policy.departures(suite.loaded.units[answer.policy.origin].document.body):
                    rules = {rule.name: rule for rule in answer.policy.rules}
                    for result in answer.results:
                        if not self._rule.departures({"name": result.rule}):
                            yield answer, rules[result.rule], result


def _described(answer: TurnAnswer, rule: Rule, result: Result) -> JsonObject:
    exceptions = [
        {"metadata": {"name": each.name, "namespace": each.namespace}} for each in result.exceptions
    ]
    return {
        "name": result.rule,
        "ruleType": _RULE_TYPES[type(rule.effect)],
        "status": str(answer.status_of(result)),
        "message": result.message,
        "exceptions": exceptions or None,
        "podSecurityChecks": None,
    }
