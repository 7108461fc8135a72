"""Has the API server ask the old engine about a write that is never stored, and asks Ostiary's engine too."""

import re
from collections.abc import Iterator

from ostiary.cluster.break_glass.lifts import policy_name
from ostiary.engine.admission import BOTH, MUTATING, VALIDATING, Decision, admit
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.summary import Phase
from ostiary.kube.stored import address_of
from ostiary.kube.transport import ApiError
from ostiary.lang.scope import Context
from ostiary.model.kinds import ApiResource, resource_of
from ostiary.model.request import Request, request_for
from ostiary.model.result import Action, PolicyRef
from ostiary.model.values import JsonObject
from ostiary.tools.adopting.comparing.tally import DifferenceTally
from ostiary.tools.adopting.old_engine import OldEngine
from ostiary.tools.installed.connection import LiveCluster
from ostiary.tools.installed.reach import GatewayReach
from ostiary.tools.linting.probes import differences, show_path

_WHO_AM_I = resource_of("authentication.k8s.io/v1", "SelfSubjectReview")
_DENIAL = re.compile(r'admission webhook "([^"]+)" denied the request:?(.*)', re.DOTALL)
_UID = "00000000-0000-0000-0000-000000000000"  # A request with none counts as a scan's.
_KUBERNETES_OWN = re.compile(r"kubernetes\.io/|k8s\.io/|^(controller-uid|job-name)$")


class DryRuns:
    def __init__(
        self,
        cluster: LiveCluster,
        engine: OldEngine,
        snapshot: Snapshot,
        staying: set[PolicyRef],
        reach: GatewayReach,
        tally: DifferenceTally,
    ) -> None:
        self._cluster, self._engine, self._reach, self._tally = cluster, engine, reach, tally
        self._snapshot, self._nothing = snapshot.for_admission(), Snapshot(())
        self._staying = {each.name for each in staying}
        self._webhooks = {each["name"] for each in engine.resource_webhooks()}
        self.user: JsonObject = cluster.wait(cluster.client.create(_WHO_AM_I, {}))["status"]["userInfo"]

    def ours(self, resource: ApiResource, body: JsonObject, halves: tuple[Phase, ...] = BOTH) -> Decision:
        raw = request_for(body, user=self.user, resource=resource).raw
        request, facts = Request(raw | {"uid": _UID, "dryRun": True}), self._cluster.facts
        is_covered = self._reach.covers(Context(request, facts))
        return admit(self._snapshot if is_covered else self._nothing, request, facts, halves)

    def compare(self, resource: ApiResource, body: JsonObject, words: str) -> str:
        """Gives the API server's refusal if the old engine gave no verdict, or else nothing."""
        stored, denial = None, ""
        try:
            stored = self._cluster.wait(self._cluster.client.create(resource, body, dry_run=True))
        except ApiError as error:
            if not error.status:
                raise
            found = _DENIAL.search(str(error))
            if found and found[1] in self._webhooks:
                denial = found[2].strip() or "no reason given"
            elif not (
                error.status == 409 and "already exists" in str(error)
            ):  # That is checked after admission.
                self._tally.inconclusive += 1
                return str(error)
        self._tally.dry_runs += 1
        if stored is None:
            decision = self.ours(resource, body)
        elif (decision := self.ours(resource, body, MUTATING)).allowed:
            self._compare_mutations(body, decision, stored, words)
            # Validating webhooks saw the object with its defaults, and with other webhooks' changes.
            decision = self.ours(resource, stored, VALIDATING)
        self._compare_verdicts(decision, denial, words, quotes=resource.kind != "Secret")
        return ""

    def _compare_verdicts(self, decision: Decision, denial: str, words: str, *, quotes: bool) -> None:
        tally, engine = self._tally, self._engine.name
        ours = {each.policy: each.message for each in decision.results if Action.DENY in each.actions}
        spoken = set(re.findall(r"[\w.-]*\w", denial))
        theirs = [each.ref for each in self._snapshot.policies if each.ref.name in spoken]
        if denial and not decision.allowed:
            tally.seen_to_object.update(policy_name(ref) for ref in theirs if ref in ours)
        elif denial and (theirs or spoken.isdisjoint(self._staying)):
            for name in [*map(policy_name, theirs)] or [engine.lower()]:
                tally.differ(f"verdict:{name}", f"only {engine} denies {words}" + f": {denial}" * quotes)
        elif not decision.allowed:
            for ref, message in ours.items():
                tally.differ(
                    f"verdict:{policy_name(ref)}", f"only Ostiary denies {words}" + f": {message}" * quotes
                )

    def _compare_mutations(
        self, sent: JsonObject, decision: Decision, theirs: JsonObject, words: str
    ) -> None:
        if paths := list(dict.fromkeys(_disputed(sent, decision.object, theirs))):
            self._tally.differ(
                f"mutation:{address_of(sent).kind}",
                f"the engines leave {', '.join(paths)} different in {words}",
            )


def _disputed(sent: JsonObject, ours: JsonObject, theirs: JsonObject) -> Iterator[str]:
    """Each field that Ostiary changes and theirs has otherwise, and each label or annotation that only theirs gains.

    Any other change of theirs cannot be told from a default that the API server filled in.
    """
    changed = [show_path(path) for path, _, _ in differences(sent, ours)]
    for path, _, value in differences(theirs, ours):
        shown = show_path(path)
        is_ours = shown in changed or (value is not None and shown.startswith(tuple(changed)))
        is_a_mark = path[:2] in (("metadata", "labels"), ("metadata", "annotations"))
        if is_ours or (is_a_mark and not _KUBERNETES_OWN.search(str(path[-1]))):
            yield shown
