"""Runs every check over a set of documents."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ostiary.analysis.schemas import Schemas
from ostiary.dialects.compiler import compile_documents
from ostiary.dialects.units import Unit
from ostiary.dialects.validity import refusal_of
from ostiary.documents.document import Document
from ostiary.facts.files import FileFacts
from ostiary.ir.policy import Policy
from ostiary.model.errors import InputError
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json
from ostiary.tools.inputs.resources import subjects_of
from ostiary.tools.linting.cost_checks import check_costs
from ostiary.tools.linting.differences.rows import check_differences
from ostiary.tools.linting.exception_checks import check_exception
from ostiary.tools.linting.match_checks import check_matches
from ostiary.tools.linting.mutation_checks import check_mutations
from ostiary.tools.linting.probes import Probe
from ostiary.tools.linting.problems import Problem
from ostiary.tools.linting.screen_checks import Screening, check_screen
from ostiary.tools.linting.type_checks import check_against_schemas


class LintReport(NamedTuple):
    problems: list[Problem]
    checked: int  # policies and exceptions
    screening: dict[PolicyRef, Screening]


def lint(
    documents: Sequence[Document],
    resources: Sequence[Document],
    now: float,
    exception_namespaces: Sequence[str] = (),
    served: Callable[[Sequence[Policy], Sequence[Json]], Schemas] | None = None,
) -> LintReport:
    """Mutations are also tried on `resources`. `served` gives a cluster's schemas, for policies and CRDs."""
    problems: list[Problem] = []

    def invalid(_: Unit, error: InputError) -> None:
        problems.append(Problem("invalid", "error", error.problem, error.origin))

    loaded = compile_documents(documents, invalid)
    checked = len(loaded.units) + len(problems)
    objects = [document.body for document in (*loaded.objects, *resources)]
    schemas = served(loaded.policies, objects) if served else Schemas(objects)
    facts = FileFacts(objects)
    for refusal in filter(None, map(refusal_of, loaded.units.values())):
        problems.append(
            Problem("invalid", "error", f"a cluster would refuse it: {refusal.problem}", refusal.origin)
        )
    problems += _namesakes(loaded.units.values())
    screening = {}
    for policy in loaded.policies:
        screening[policy.ref], obstacles = check_screen(policy)
        problems += [*_check_policy(policy, schemas), *obstacles]
        problems += check_against_schemas(policy, loaded.units[policy.origin], schemas)
    for exception in loaded.exceptions:
        unit = loaded.units[exception.origin]
        problems += check_exception(exception, unit, loaded.policies, exception_namespaces, now)
        problems += check_differences(exception, schemas)
    samples = [
        Probe(facts.catalog.of_kind(subject.identity.api_version, subject.identity.kind), subject.body)
        for subject in subjects_of(resources, facts.catalog)
    ]
    problems += check_mutations(loaded.policies, samples, schemas, facts)
    return LintReport(list(dict.fromkeys(problems)), checked, screening)


def _namesakes(units: Iterable[Unit]) -> Iterator[Problem]:
    first: dict[PolicyRef, Document] = {}
    for unit in units:
        other = first.setdefault(unit.ref, unit.document)
        if other is not unit.document:
            message = (
                f"is also defined at {other.file}:{other.line}, and a cluster holds only one; rename one"
            )
            yield Problem("same-name", "warning", message, unit.document.origin("metadata.name"))


def _check_policy(policy: Policy, schemas: Schemas) -> Iterator[Problem]:
    yield from (Problem("compiler-warning", "note", warning, policy.origin) for warning in policy.warnings)
    yield from check_matches(policy, schemas)
    yield from check_costs(policy)
    yield from check_differences(policy, schemas)
