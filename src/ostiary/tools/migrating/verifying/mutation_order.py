"""Finds mutate rules whose result depends on their order, which Kyverno does not keep among MutatingPolicies."""

from collections.abc import Iterator
from itertools import combinations

from msgspec.structs import replace

from ostiary.backends.cel.expressions.scope import Findings
from ostiary.engine.evaluation import mutate
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context
from ostiary.model.request import Request
from ostiary.model.values import Json, equal
from ostiary.tools.migrating.verifying.comparison import NOW, SEED, AsCluster, snapshot_of
from ostiary.tools.migrating.verifying.samples import derived_requests
from ostiary.tools.migrating.writing.migrations import MigratedRule, Migration

_TRIED_PER_PAIR = 40


def order_dependent(conversion: Migration) -> Iterator[tuple[MigratedRule, MigratedRule]]:
    """Try each pair of rules both ways round, on objects made from the fields of both."""
    mutating = [
        rule
        for rule in conversion.rules
        if any(each["kind"].endswith("MutatingPolicy") for each in rule.documents)
    ]
    for first, second in combinations(mutating, 2):
        if _kinds(first).isdisjoint(_kinds(second)) and "*" not in _kinds(first) | _kinds(second):
            continue
        one, other = snapshot_of(first.documents), snapshot_of(second.documents)
        both = replace(second if "*" in _kinds(first) else first, found=_joined(first.found, second.found))
        requests = derived_requests(
            both, _TRIED_PER_PAIR, conversion.unit.ref.namespace, ["CREATE", "UPDATE"]
        )
        if any(not equal(_after(each, one, other), _after(each, other, one)) for each in requests):
            yield first, second


def _kinds(rule: MigratedRule) -> set[str]:
    return {kind.kind for kind in rule.kinds}


def _joined(first: Findings, second: Findings) -> Findings:
    both = Findings(first.schemas, fields=first.fields | second.fields)
    for path, values in (*first.compared.items(), *second.compared.items()):
        both.compared[path] += values
    return both


def _after(request: Request, *snapshots: Snapshot) -> Json:
    facts = AsCluster(FileFacts(complete=True))
    for snapshot in snapshots:
        mutation = mutate(snapshot, Context(request, facts, NOW, SEED))
        mutation.finish()
        request = request.with_object(mutation.object)
    return request.object
