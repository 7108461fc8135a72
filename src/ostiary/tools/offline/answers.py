"""Results as the offline commands show them: by policy, and one for each rule."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ostiary.facts.catalog import Catalog
from ostiary.facts.tenancy import OutOfBounds, check_target
from ostiary.ir.policy import Policy
from ostiary.ir.summary import Phase
from ostiary.model.result import Change, Creation, Result, Status
from ostiary.model.values import Json, JsonObject
from ostiary.tools.inputs.resources import OfflineSubject, identify


class PolicyAnswer(Struct, frozen=True, eq=False):
    """What one policy's rules of one phase made of a subject. With no results, none of them applied."""

    policy: Policy
    phase: Phase
    subject: OfflineSubject
    results: list[Result]
    after: Json  # the object as this policy left it

    def status_of(self, result: Result) -> Status:
        """The status as reports show it."""
        return Status.WARN if result.status is Status.FAIL and not self.policy.scored else result.status


def generated_by(results: Iterable[Result]) -> list[JsonObject]:
    return [each.object for result in results for each in result.plans if isinstance(each, Creation)]


def changes_of(results: Iterable[Result]) -> list[Change]:
    return [each for result in results for each in result.plans if isinstance(each, Change)]


def as_shown(results: list[Result], phase: Phase, catalog: Catalog) -> list[Result]:
    """Present the results of one policy."""
    if phase is Phase.PLAN:
        return [_within_bounds(result, catalog) for result in results]
    return _one_per_rule(results) if len(results) > 1 and phase is Phase.VALIDATE else results


def _within_bounds(result: Result, catalog: Catalog) -> Result:
    """The controller refuses what a namespaced policy plans outside its namespace."""
    changed = (body for each in changes_of([result]) for body in (each.before, each.after))
    try:
        for own in map(identify, (*generated_by([result]), *changed)):
            namespaced = catalog.of_kind(own.api_version, own.kind).namespaced
            check_target(result.policy.namespace, own.kind, own.namespace, namespaced=namespaced)
    except OutOfBounds as error:
        return replace(result, status=Status.ERROR, message=str(error), plans=())
    return result


def _one_per_rule(results: list[Result]) -> list[Result]:
    """A rule that finds several faults counts once, with all of their messages."""
    merged: dict[str, Result] = {}
    for result in results:
        first = merged.get(result.rule)
        merged[result.rule] = (
            replace(first, message=f"{first.message}; {result.message}") if first else result
        )
    return list(merged.values())
