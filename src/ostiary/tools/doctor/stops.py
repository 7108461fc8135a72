"""Which writes each policy would stop in an outage. The policies are compiled here, since no gateway may be up."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ostiary.cluster.break_glass.lifts import lifted_namespaces, readable_lifts, with_lifts
from ostiary.cluster.screen.duties import Audience, duties_of
from ostiary.cluster.screen.printing import print_unit
from ostiary.cluster.screen.standing import NOT_SCREENED, standing_of
from ostiary.cluster.webhooks import label_sets
from ostiary.cluster.webhooks.coverage import KindResolver, ResourceOperation
from ostiary.cluster.webhooks.label_sets import LabelSet
from ostiary.cluster.webhooks.needs import Needs, Want
from ostiary.cluster.webhooks.reach import Reach
from ostiary.dialects.compiler import broken_policy, compile_unit
from ostiary.dialects.status import stored_screen
from ostiary.dialects.units import Unit, is_policy, sort_documents
from ostiary.ir.policy import Policy
from ostiary.ir.summary import summarize
from ostiary.kube.resources import VALIDATING_WEBHOOKS
from ostiary.model.errors import InputError
from ostiary.model.request import OPERATIONS
from ostiary.tools.doctor.finding import Patient
from ostiary.tools.doctor.health import stored_policies

_VIOLATING = "writes that violate"
_SELECTOR_FORMS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


async def stops_by_policy(patient: Patient) -> list[str]:
    """One line for each set of resources and namespaces, and cause. Those that stop compliant writes come first."""
    needs = Needs(KindResolver(await patient.client.discovery.served()))
    documents = await stored_policies(patient, await patient.policy_kinds())
    violated: dict[str, list[str]] = defaultdict(list)
    lines = set()
    lifts = readable_lifts(
        await patient.client.get(VALIDATING_WEBHOOKS, patient.installation.resource_webhooks)
    )
    for unit in with_lifts(sort_documents(list(filter(is_policy, documents))).units, lifts):
        causes: dict[str, list[Want]] = defaultdict(list)
        for cause, wants in _stops(needs, unit):
            causes[cause] += wants
        for cause, wants in causes.items():
            for place in _places(needs.coverage, unit.ref.namespace, wants):
                if cause == _VIOLATING:
                    violated[place].append(str(unit.ref))
                else:
                    lines.add(f"{place}: {cause}")
    return [
        *(f"nothing in {name}, while it is lifted" for name in sorted(lifted_namespaces(lifts))),
        *sorted(lines),
        *(f"{place}: {_VIOLATING} {', '.join(violated[place])}" for place in sorted(violated)),
    ]


def _stops(needs: Needs, unit: Unit) -> Iterator[tuple[str, list[Want]]]:
    try:
        policy = compile_unit(unit)
    except InputError as error:
        policy = broken_policy(unit, error)
    if not (isinstance(policy, Policy) and policy.fail_closed):
        return
    summary = summarize(policy)
    duties = duties_of(needs, summary, print_unit(policy), Audience())
    if (printed := standing_of(summary, duties, "")) is None:
        return
    for need in needs.of("mutate", [summary]):
        yield f"every write, which {policy.ref} may mutate", need.wants
    # Only the leader knows what it had no room for, and what the API server refused.
    told = stored_screen(unit.document)
    is_registered = told == printed.message or not told.startswith(NOT_SCREENED)
    every = f"every write that {policy.ref} matches"
    for duty in duties:
        sent = [want for want in duty.enforced if want.destination is None]
        if not is_registered:
            yield f"up to {every} ({told.removeprefix(NOT_SCREENED)})", duty.enforced
        elif obstacle := duty.screen.obstacle:
            some = f"writes that violate {policy.ref}, and some that do not"
            yield f"{some if duty.screen.pieces else every} ({obstacle})", sent
        else:
            yield _VIOLATING, sent
        converted = [want for want in duty.enforced if _is_converted(needs.coverage, want)]
        yield f"every write in a version that {policy.ref} does not name", converted


def _is_converted(coverage: KindResolver, want: Want) -> bool:
    """A custom resource has a webhook for conversions before it has a second version."""
    if want.destination is None:
        return False
    versions = {route.version for route in coverage.routes(want.cell.group, want.cell.resource)}
    return bool(want.destination.groups or versions - {want.cell.version})


def _places(coverage: KindResolver, tenant: str, wants: Iterable[Want]) -> Iterator[str]:
    by_where: dict[str, set[ResourceOperation]] = defaultdict(set)
    for _, cell, reach in wants:
        namespaced = True in coverage.scopes(cell)
        by_where[f" in {tenant or _namespaces(reach)}" if namespaced else ""].add(cell)
    return (_resources(cells) + where for where, cells in by_where.items())


def _resources(cells: Iterable[ResourceOperation]) -> str:
    operations: dict[str, set[str]] = defaultdict(set)
    for cell in cells:
        operations[f"{cell.resource}.{cell.group}".rstrip(".")].add(cell.operation)
    alike: dict[str, list[str]] = defaultdict(list)
    for name in sorted(operations):
        alike[", ".join(each for each in OPERATIONS if each in operations[name])].append(name)
    return ", ".join(f"{', '.join(names)} ({listed})" for listed, names in alike.items())


def _namespaces(reach: Reach) -> str:
    labelled = any(map(label_sets.can_change, reach.namespaces))
    if reach.patterns and not labelled:
        return ", ".join(sorted(reach.patterns))
    return " or ".join(map(_selected, reach.namespaces))


def _selected(labels: LabelSet) -> str:
    terms = [
        _SELECTOR_FORMS[each["operator"]].format(each["key"], ", ".join(each.get("values", ())))
        for each in label_sets.expressions(labels)
    ]
    return f"namespaces with {', '.join(terms)}" if terms else "all namespaces"
