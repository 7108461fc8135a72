"""Runs every check over a set of documents."""

from collections.abc import Iterable, Iterator, Sequence

from ostiary.analysis.schemas import Schemas
from ostiary.dialects.units import NATIVE_GROUP, Unit, dialect_of
from ostiary.dialects.validity import refusal_of
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.facts.files import FileFacts
from ostiary.ir.effects import MutateExisting
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.errors import InputError
from ostiary.model.result import PolicyRef
from ostiary.tools.inputs.policies import load_policies
from ostiary.tools.inputs.resources import subjects_of
from ostiary.tools.linting.cost_checks import check_costs
from ostiary.tools.linting.difference_checks import check_differences
from ostiary.tools.linting.exception_checks import check_exception
from ostiary.tools.linting.field_checks import check_fields
from ostiary.tools.linting.match_checks import check_matches
from ostiary.tools.linting.mutation_checks import check_mutations
from ostiary.tools.linting.probes import Probe
from ostiary.tools.linting.problems import Problem


def lint(
    documents: Sequence[Document], resources: Sequence[Document], now: float
) -> tuple[list[Problem], int]:
    """Give the problems, and the number of policies and exceptions. Mutations are also tried on `resources`."""
    problems: list[Problem] = []

    def invalid(_: Unit, error: InputError) -> None:
        problems.append(Problem("invalid", "error", error.problem, error.origin))

    loaded = load_policies(documents, lambda _: None, invalid)
    checked = len(loaded.units) + len(problems)
    objects = [document.body for document in (*loaded.objects, *resources)]
    schemas, facts = Schemas(objects), FileFacts(objects)
    for refusal in filter(None, map(refusal_of, loaded.units.values())):
        problems.append(
            Problem("invalid", "error", f"a cluster would refuse it: {refusal.problem}", refusal.origin)
        )
    problems += _namesakes(loaded.units.values())
    for policy in loaded.policies:
        problems += _check_policy(policy, loaded.units[policy.origin], schemas)
    for exception in loaded.exceptions:
        problems += check_exception(exception, loaded.units[exception.origin].document, loaded.policies, now)
    compiled: list[Policy | PolicyException] = [*loaded.policies, *loaded.exceptions]
    for each in compiled:
        problems += check_differences(each, loaded.units[each.origin].document)
    samples = [
        Probe(facts.catalog.of_kind(subject.identity.api_version, subject.identity.kind), subject.body)
        for subject in subjects_of(resources, facts.catalog)
    ]
    problems += check_mutations(loaded, samples, schemas, facts)
    return list(dict.fromkeys(problems)), checked


def _namesakes(units: Iterable[Unit]) -> Iterator[Problem]:
    first: dict[PolicyRef, Document] = {}
    for unit in units:
        other = first.setdefault(unit.ref, unit.document)
        if other is not unit.document:
            message = (
                f"is also defined at {other.file}:{other.line}, and a cluster holds only one; rename one"
            )
            yield Problem("same-name", "warning", message, unit.document.origin("metadata.name"))


def _check_policy(policy: Policy, unit: Unit, schemas: Schemas) -> Iterator[Problem]:
    yield from (Problem("compiler-warning", "note", warning, policy.origin) for warning in policy.warnings)
    if policy.ref.group == NATIVE_GROUP and not unit.companions:
        yield Problem(
            "never-matches", "warning", "has no binding here, and does nothing without one", policy.origin
        )
    yield from check_matches(policy, unit.document, schemas)
    spec = Field.root(unit.document)["spec"]
    yield from check_costs(spec)
    # In these, `object` is not of the kinds that the match names.
    rules = [
        rule
        for rule in policy.rules
        if rule.generated_from is None and not isinstance(rule.effect, MutateExisting)
    ]
    if policy.triggers.payload or not rules:
        return
    if dialect_of(policy.ref) != "classic":
        yield from check_fields(spec, [rule.match for rule in rules], schemas)
    for field in spec["rules"]:
        if matches := [rule.match for rule in rules if rule.name == field["name"].text()]:
            yield from check_fields(field, matches, schemas)
