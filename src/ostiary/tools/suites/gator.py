"""Runs a `gator verify` suite. Each case counts as one test."""

from pathlib import Path

from ostiary.dialects.gator import TestedConstraint, compile_for_gator, is_fault_of_constraint
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.files import read_documents, read_text
from ostiary.engine.evaluation import validate
from ostiary.engine.snapshot import Snapshot
from ostiary.lang.regex import searcher
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError, InputError
from ostiary.model.result import Result, Status
from ostiary.tools.suites.coverage import rule_key, unexercised
from ostiary.tools.suites.gator_review import CaseInventory, review_of
from ostiary.tools.suites.outcome import Row, RowCheck, RunOptions, SuiteReport

GROUP = "test.gatekeeper.sh"


def is_gator_suite(path: Path) -> bool:
    """A suite may have any name, so it is known by its content."""
    try:
        if path.suffix.lower() not in (".yaml", ".yml") or GROUP not in read_text(path):
            return False
    except InputError:
        return False
    try:
        return any(document.group == GROUP for document in read_documents([path], locate=False))
    except InputError:
        return True  # Running it reports the fault.


def run_gator_suite(document: Document, options: RunOptions, report: SuiteReport) -> None:
    suite = Field.root(document).only("apiVersion", "kind", "metadata", "tests", "skip")
    for test in () if suite["skip"].flag() else suite["tests"]:
        test.only("name", "template", "constraint", "expansion", "cases", "skip", "invalid")
        name = test["name"].text(test.path)
        if test["skip"].flag() or not options.selection.takes_entry(name, ""):
            continue
        cases = [case for case in test["cases"] if options.selection.takes_resource(case["name"].text())]
        try:
            constraint = _load(test)
        except InputError as error:
            if test["invalid"].flag() and is_fault_of_constraint(error):
                report.checks.append(RowCheck(Row(name, "", "*", "invalid"), "*", True, "Ok", str(error)))
            else:
                report.checks += [_unrun(name, case["name"].text(), error) for case in cases or [test]]
            continue
        if test["invalid"].flag():
            report.checks.append(
                RowCheck(Row(name, "", "*", "invalid"), "*", False, "Want invalid, got valid")
            )
            continue
        policy = constraint.policy
        report.warnings += [f"{policy.origin}: {warning}" for warning in policy.warnings]
        report.rules = unexercised([policy]) | report.rules
        for case in cases:
            if not case.only("name", "object", "inventory", "assertions", "skip")["skip"].flag():
                report.checks.append(_run_case(name, case, constraint, report))


def _load(test: Field) -> TestedConstraint:
    expansion = _documents(test["expansion"]) if test["expansion"].text() else []
    return compile_for_gator(test, _document(test["template"]), _document(test["constraint"]), expansion)


def _run_case(test: str, case: Field, constraint: TestedConstraint, report: SuiteReport) -> RowCheck:
    name, policy = case["name"].text(case.path), constraint.policy
    try:
        objects = [document for file in case["inventory"] for document in _documents(file)]
        inventory = CaseInventory(objects, constraint.selects_namespaces)
        context = Context(review_of(_document(case["object"])), inventory)
        results = validate(Snapshot([policy]), context).finish() if constraint.is_enforced else []
        complaints = [text for each in case["assertions"].required() if (text := _complaint(each, results))]
    except InputError as error:
        return _unrun(test, name, error)
    expected = " and ".join(map(_wanted, case["assertions"]))
    for error_result in (each for each in results if each.status is Status.ERROR):
        # An error denies, so to gator it is a violation; but it never satisfies `violations: no`.
        if complaints or not any(_counted(each, [error_result]) for each in case["assertions"]):
            complaints.insert(0, "Evaluation error")
        else:
            report.warnings.append(
                f"{test}: {name}: a violation is an evaluation error: {error_result.message}"
            )
    if not complaints and policy.rules:
        outcomes = report.rules[rule_key(policy, policy.rules[0])].outcomes
        outcomes.update(result.status.value for result in results)
    messages = "\n".join(result.message for result in results if result.status is not Status.PASS)
    return RowCheck(
        Row(test, "", name, expected), name, not complaints, complaints[0] if complaints else "Ok", messages
    )


def _unrun(test: str, case: str, error: InputError) -> RowCheck:
    return RowCheck(Row(test, "", case, "to run"), case, False, "Load error", str(error))


def _counted(assertion: Field, results: list[Result]) -> int:
    pattern = assertion.only("violations", "message")["message"].text()
    try:
        matches = searcher(pattern)
    except EvalError as error:
        raise assertion["message"].error(str(error)) from None
    return sum(
        matches(result.message)
        for result in results
        if result.status is Status.FAIL or (result.status is Status.ERROR and result.actions)
    )


def _complaint(assertion: Field, results: list[Result]) -> str:
    count, wanted = _counted(assertion, results), _count(assertion["violations"])
    return (
        ""
        if (count > 0 if wanted is None else count == wanted)
        else f"Want {_wanted(assertion)}, got {count}"
    )


def _count(violations: Field) -> int | None:
    """None is one or more."""
    if violations.value is None or violations.value is True or violations.value == "yes":
        return None
    if violations.value is False or violations.value == "no":
        return 0
    if type(violations.value) is not int or violations.value < 0:
        raise violations.error("must be yes, no or a count")
    return violations.value


def _wanted(assertion: Field) -> str:
    count, pattern = _count(assertion["violations"]), assertion["message"].text()
    return f"{'some' if count is None else count} violation(s)" + (f" matching {pattern}" if pattern else "")


def _documents(field: Field) -> list[Document]:
    return read_documents([Path(field.document.file).parent / field.required().text()])


def _document(field: Field) -> Document:
    documents = _documents(field)
    if len(documents) != 1 or not documents[0].kind:
        raise field.error(f"must name a file with one object that has a kind; it holds {len(documents)}")
    return documents[0]
