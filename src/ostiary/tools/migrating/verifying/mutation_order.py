"""Finds mutate rules whose result depends on their order, which Kyverno does not keep among MutatingPolicies."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, islice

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
from ostiary.tools.migrating.writing.rules import WRITES

_TRIED_PER_RULE, _KEPT_PER_RULE = 300, 20


def order_dependent(migration: Migration) -> Iterator[tuple[MigratedRule, MigratedRule]]:
    """Try each pair of rules both ways round. Their order can matter only for an object that one of them changes."""
    mutating = [
        rule
        for rule in migration.rules
        if any(each["kind"].endswith("MutatingPolicy") for each in rule.documents)
    ]

    @cache
    def prepared(at: int) -> tuple[Snapshot, list[Request]]:
        """A rule, and objects that it changes, made from its own fields and those of the rules that it may meet."""
        rule, snapshot = mutating[at], snapshot_of(mutating[at].documents)
        found = _joined([each.found for each in mutating if _may_meet(rule, each)])
        requests = derived_requests(
            replace(rule, found=found), _TRIED_PER_RULE, migration.unit.ref.namespace, WRITES
        )
        changed = (each for each in requests if not equal(_after(each, snapshot), each.object))
        return snapshot, list(islice(changed, _KEPT_PER_RULE))

    for (first_at, first), (second_at, second) in combinations(enumerate(mutating), 2):
        if _may_meet(first, second):
            (one, some), (other, more) = prepared(first_at), prepared(second_at)
            if any(not equal(_after(each, one, other), _after(each, other, one)) for each in some + more):
                yield first, second


def _may_meet(first: MigratedRule, second: MigratedRule) -> bool:
    some, others = ({kind.kind for kind in rule.kinds} for rule in (first, second))
    return bool(some & others) or "*" in some | others


def _joined(findings: Sequence[Findings]) -> Findings:
    joined = Findings(findings[0].schemas)
    for found in findings:
        joined.fields |= found.fields
        for path, values in found.compared.items():
            joined.compared[path] += values
    return joined


def _after(request: Request, *snapshots: Snapshot) -> Json:
    facts = AsCluster(FileFacts(complete=True))
    for snapshot in snapshots:
        mutation = mutate(snapshot, Context(request, facts, NOW, SEED))
        mutation.finish()
        request = request.with_object(mutation.object)
    return request.object
