"""Goes once through the cluster's objects, comparing with the old engine's reports and picking dry runs."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from ostiary.cluster.break_glass.lifts import policy_name
from ostiary.dialects.exception_namespaces import counts_from
from ostiary.engine.admission import VALIDATING, admit
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.policy import PolicyException
from ostiary.ir.summary import validation_of
from ostiary.kube.stored import address_of
from ostiary.kube.transport import ApiError
from ostiary.model.kinds import ApiResource
from ostiary.model.request import request_for
from ostiary.model.values import JsonObject
from ostiary.tools.adopting.comparing.dry_runs import DryRuns
from ostiary.tools.adopting.comparing.reports import VIOLATIONS, ReportedVerdicts
from ostiary.tools.adopting.comparing.samples import ObjectSample, variants
from ostiary.tools.adopting.comparing.tally import DifferenceTally
from ostiary.tools.adopting.concerns import Concern, note
from ostiary.tools.adopting.looking.survey import EngineSurvey
from ostiary.tools.installed.connection import LiveCluster
from ostiary.tools.installed.gateway import InstalledGateway
from ostiary.tools.installed.reach import GatewayReach
from ostiary.tools.planning.writes import is_history, kinds_to_list, writes_of


class EngineComparison(Struct, frozen=True):
    summary: str
    concerns: list[Concern]


def compare_engines(
    cluster: LiveCluster,
    found: EngineSurvey,
    gateway: InstalledGateway,
    manifests: Iterable[JsonObject],
    samples: int,
) -> EngineComparison:
    """`samples` bounds the stored objects of each kind that get dry runs: so many allowed ones, and so many denied."""
    comparer = _Comparer(cluster, found, gateway)
    concerns = []
    for kind in comparer.kinds():
        try:
            comparer.compare_stored(kind, samples)
        except ApiError as error:
            if not error.status:
                raise
            concerns.append(Concern(f"unread:{kind.kind}", f"these could not be compared: {error}"))
    for body in manifests:
        kind = cluster.wait(cluster.client.discovery.require(body["apiVersion"], body["kind"]))
        words = f"the manifest of {address_of(body)}"
        if refusal := comparer.dry_runs.compare(kind, body, words):
            reason = f": {refusal}" * (kind.kind != "Secret")
            concerns.append(Concern(f"uncompared:{kind.kind}", f"the API server refused {words}{reason}"))
    return EngineComparison(
        comparer.tally.summary(), [*comparer.tally.concerns(), *concerns, *comparer.gaps()]
    )


class _Comparer:
    def __init__(self, cluster: LiveCluster, found: EngineSurvey, gateway: InstalledGateway) -> None:
        self._cluster, self._engine = cluster, found.engine
        exceptions = [
            each.compiled
            for each in found.inventory.stored
            if isinstance(each.compiled, PolicyException)
            and counts_from(each.unit, gateway.source.exception_namespaces)
        ]
        staying = {each.ref for each in found.inventory.policies if policy_name(each.ref) in found.staying}
        self._snapshot = Snapshot(
            (each for each in found.inventory.policies if each.ref not in staying), exceptions
        )
        self._scan = self._snapshot.for_background().where(
            lambda _, rule: validation_of(rule.effect) is not None
        )
        self._scanned = list(dict.fromkeys(each.policy.ref for each in self._scan.rules))
        self._reported = ReportedVerdicts(cluster, found.engine, found.inventory)
        self.tally = DifferenceTally()
        self.dry_runs = DryRuns(
            cluster, found.engine, self._snapshot, staying, GatewayReach(gateway), self.tally
        )

    def kinds(self) -> list[ApiResource]:
        """Those that the policies match here, and any others in which the old engine finds violations."""
        matched = kinds_to_list([self._snapshot], self._cluster.served)
        others = self._reported.kinds() - {(each.group, each.kind) for each in matched}
        preferred = (each.resource for each in self._cluster.served if each.preferred)
        return [*matched, *(each for each in preferred if (each.group, each.kind) in others)]

    def compare_stored(self, kind: ApiResource, samples: int) -> None:
        by_verdict = {is_allowed: ObjectSample(samples) for is_allowed in (False, True)}
        for body in self._cluster.objects(kind):
            if not is_history(body):
                self._compare_with_reports(kind, body)
                created = writes_of(body, kind, self.dry_runs.user).requests[0].object
                by_verdict[self.dry_runs.ours(kind, created).allowed].offer(created)
        for sample in by_verdict.values():
            for created in sample:
                for words, variant in variants(created):
                    self.dry_runs.compare(kind, variant, f"{words}{address_of(created)}")

    def gaps(self) -> Iterator[Concern]:
        tally, name = self.tally, self._engine.name
        if self._snapshot.rules and not (tally.reported or tally.dry_runs):
            yield Concern("uncompared:all", f"{name} gave no verdict to compare with; give manifests with -r")
        judging = {
            policy_name(each.policy.ref) for each in self._snapshot.rules if validation_of(each.rule.effect)
        }
        if untried := sorted(judging - tally.seen_to_object):
            yield note(
                f"No violation that both engines found was of {', '.join(untried)}; -r adds manifests that violate"
            )

    def _compare_with_reports(self, kind: ApiResource, body: JsonObject) -> None:
        theirs = {
            ref: verdict
            for ref in self._scanned
            if (verdict := self._reported.violates(ref, body)) is not None
        }
        if not theirs:
            return
        results = admit(self._scan, request_for(body, resource=kind), self._cluster.facts, VALIDATING).results
        ours = {each.policy: each.message for each in results if each.status in VIOLATIONS}
        judged = {each.policy for each in results}
        for ref, violates in theirs.items():
            self.tally.reported += violates or ref in judged
            name, subject = policy_name(ref), address_of(body)
            if violates and ref in ours:
                self.tally.seen_to_object.add(name)
            elif violates:
                self.tally.differ(
                    f"verdict:{name}", f"only {self._engine.name} reports a violation by {subject}"
                )
            elif ref in ours:
                reason = f": {ours[ref]}" * (kind.kind != "Secret")
                self.tally.differ(f"verdict:{name}", f"only Ostiary finds a violation by {subject}{reason}")
