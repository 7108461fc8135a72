"""Sends a case's writes, and sets what the API server did with each beside the engine's verdict."""

import contextlib
import json
import random
from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from ostiary.engine.admission import VALIDATING, Admission
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context
from ostiary.model.request import Request
from ostiary.model.values import dig
from ostiary_loadtest.traffic import manifests
from tests.screening.cases import OPEN_GROUP, compiled
from tests.screening.writes import Perturber, Write, namespaces_for, with_containers
from tests.support.api_client import ApiError, wait_for
from tests.support.cluster_cases import stored

MANY_CONTAINERS = 4000
_STORED_EACH = 3
# Stored, these would change how the API server treats later writes.
_NEVER_STORED = ("Quota", "LimitRange", "Class", "Definition", "Configuration", "APIService", "Policy")


class Outcome(StrEnum):
    ADMITTED = "admitted"
    DENIED = "denied by the gateway"
    CALLED = "sent to a gateway that was cut off"
    REFUSED = "refused with no call"


class Fault(NamedTuple):
    case: str
    problem: str
    write: Write
    detail: str

    def __str__(self):
        return f"{self.case}: {self.problem}\n  {self.detail[-600:]}\n  {self.write}"


class Trial:
    """One case. `prepare` it before any policy is in force, `run` it, and `conclude` when none is again."""

    def __init__(self, cluster, case, seed):
        self.case = case
        self.counts = Counter()  # of the perturbed writes that reached admission
        self.faults = []
        self.compliant_objects = Counter()  # of its test objects in the outage, by Outcome
        self.standing = {}  # what its first policy's status says of the screen
        self.problem = ""  # why it could not be tried
        self._cluster, self._rng = cluster, random.Random(f"{case.name} {seed}")
        self._perturber = Perturber(self._rng, case)
        self._stored, self._unwitnessed = [], []

    def prepare(self, number):
        """Store the objects that updates and deletes are about, whether or not they comply."""
        for namespace in namespaces_for(self.case):
            self._cluster.store(namespace)
        rng, perturber = self._rng, self._perturber
        seeds = rng.choices(self.case.seeds, k=_STORED_EACH) if self.case.seeds else []
        bodies = list(map(perturber.disguised, seeds))
        bodies[:1] = map(perturber.changed, bodies[:1])
        if perturber.names_subresources:
            workloads = manifests.pod(rng), manifests.workload(rng, "Deployment")
            bodies += (each | {"metadata": each["metadata"] | {"namespace": "default"}} for each in workloads)
        for index, body in enumerate(bodies):
            if isinstance(body.get("spec"), dict):
                body["spec"].pop("nodeName", None)  # or an exec would look for that node
            body["metadata"]["name"] = f"{body['metadata']['name'][:40]}-{number}x{index}"
            if not body["kind"].endswith(_NEVER_STORED) and (kept := self._cluster.store(body)):
                self._stored.append(kept)

    def run(self, namespaces, writes, huge=False):
        """With `huge`, a Pod of 4,000 containers is among the writes."""
        try:
            self._cluster.enforce(self.case.policies)
        except (ApiError, TimeoutError) as error:
            self.problem = str(error)
            return
        self.standing = stored(self._cluster.api, self.case.policies[0])["status"].get("screen", {})
        self.write(namespaces, writes, huge)

    def write(self, namespaces, count, huge=False):
        self._facts = FileFacts(namespaces)
        self._policies = compiled(self.case.policies)
        self._snapshot = Snapshot(self._policies).for_admission()
        share = self.case.live_share
        with self._reaching_gateway(share == 1):
            valid, compliant = self._send_test_objects()
        for live, wanted in ((False, round(count * (1 - share))), (True, round(count * share))):
            if wanted and (valid or self._stored):
                with self._reaching_gateway(live):
                    self._send_perturbed(valid, compliant, wanted)
                    if huge and not (live and share < 1):
                        self._send_huge(compliant or valid)

    def conclude(self):
        """A refusal before any validating webhook leaves no review. With no policy in the way, there is one."""
        for write, reply, live, is_test_object in self._unwitnessed:
            self._live = live
            if request := self._cluster.send(write).request:
                self._judge(write, reply, request, is_test_object)
        self._unwitnessed.clear()

    @contextlib.contextmanager
    def _reaching_gateway(self, live):
        self._live = live
        with contextlib.nullcontext() if live else self._cluster.ostiary.reaching_only():
            yield

    def _send_test_objects(self):
        valid, compliant = [], []
        for seed in self.case.seeds:
            reached, complies = self._send(Write("CREATE", seed), is_test_object=True)
            valid += [seed] * reached
            compliant += [seed] * complies
        return valid or self.case.seeds, compliant

    def _send_perturbed(self, valid, compliant, wanted):
        rng, seen = self._rng, {json.dumps(Write("CREATE", seed)) for seed in self.case.seeds}
        changes = 0.6 if self._perturber.names_subresources else 0.25
        for _ in range(wanted * 3):
            if self._stored and (not valid or rng.random() < changes):
                write = self._perturber.change_of(rng.choice(self._stored))
            else:
                near_the_line = compliant and rng.random() < 0.6
                write = self._perturber.creation(rng.choice(compliant if near_the_line else valid))
            if (text := json.dumps(write)) not in seen:
                seen.add(text)
                wanted -= self._send(write)[0]
                if not wanted:
                    return

    def _send_huge(self, seeds):
        pods = [each for each in seeds if each["kind"] == "Pod" and dig(each, "spec", "containers")]
        if pods:
            self._send(with_containers(self._rng.choice(pods), MANY_CONTAINERS))

    def _send(self, write, is_test_object=False):
        """Whether it reached admission, and whether a rule looked at it and it complied."""
        reply = self._cluster.send(write)
        if reply.request:
            return True, self._judge(write, reply, reply.request, is_test_object)
        if reply.status not in (400, 404, 422) or "admission webhook" in reply.message:
            self._unwitnessed.append((write, reply, self._live, is_test_object))
        return False, False

    def _judge(self, write, reply, request, is_test_object):
        decision = Admission(self._snapshot, Context(Request(request), self._facts), VALIDATING).finish()
        outcome = _outcome_of(reply)
        complies = decision.allowed and not decision.warnings
        if problem := self._problem(decision, outcome, reply):
            detail = reply.message or decision.message or " ".join(decision.warnings)
            self.faults.append(Fault(self.case.name, problem, write, detail))
        if not is_test_object:
            self._count(request, outcome, complies, bool(decision.results))
        elif complies and decision.results and not self._live:
            self.compliant_objects[outcome] += 1
        return complies and bool(decision.results)

    def _problem(self, decision, outcome, reply):
        if outcome is Outcome.ADMITTED and not decision.allowed:
            return "admitted, though the engine denies it"
        warners = [each.ref.name for each in self._policies if each.ref.name in " ".join(decision.warnings)]
        if (
            outcome is Outcome.ADMITTED
            and decision.warnings
            and not any(w in reply.warnings for w in warners)
        ):
            return "admitted without the engine's warning"
        if outcome in (Outcome.DENIED, Outcome.REFUSED) and decision.allowed:
            return "refused, though the engine allows it"
        # An author's own match condition may end in an error, as it would in the engine.
        theirs = [source for each in self._policies for _, source in each.webhook.match_conditions]
        if outcome is Outcome.REFUSED and not any(f"'{each.strip()}'" in reply.message for each in theirs):
            return "the screen ended in an error"
        return ""

    def _count(self, request, outcome, complies, matched):
        containers = dig(request, "object", "spec", "containers")
        holds = {
            "writes": True,
            request["operation"]: True,
            "matched by a rule": matched,
            "compliant": complies,
            "compliant and matched": complies and matched,
            "passed by the screen": complies and matched and outcome is Outcome.ADMITTED and not self._live,
            "with the gateway in reach": self._live,
            "of an open twin of a built-in kind": request["resource"]["group"] == OPEN_GROUP,
            "of a subresource": "subResource" in request,
            "with 4,000 containers": isinstance(containers, list) and len(containers) == MANY_CONTAINERS,
        }
        self.counts.update(name for name, is_so in holds.items() if is_so)


def _outcome_of(reply):
    if "failed calling webhook" in reply.message:
        return Outcome.CALLED
    if "denied the request" in reply.message:
        return Outcome.DENIED
    # What refuses a witnessed write is storage, which comes after admission.
    return Outcome.ADMITTED if reply.request else Outcome.REFUSED


def run_trials(cluster, cases, seed, writes, huge_every=30, progress=lambda trial: None):
    """A set of many policies gets four times the writes, and always the huge Pod."""
    seeds = [seed for case in cases for seed in case.seeds]
    cluster.serve_kinds_of(seeds)
    for name in sorted({str(dig(each, "metadata", "namespace") or "default") for each in seeds}):
        cluster.store({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    trials = [Trial(cluster, _outside_spared_namespaces(case), seed) for case in cases]
    for number, trial in enumerate(trials):
        trial.prepare(number)
    namespaces = cluster.api.list("v1", "Namespace")
    for number, trial in enumerate(trials):
        is_set = trial.case.name.startswith("sets/")
        trial.run(namespaces, writes * (4 if is_set else 1), is_set or number % huge_every == huge_every - 1)
        progress(trial)
    cluster.enforce([])
    wait_for(lambda: not cluster.ostiary.webhooks() + cluster.ostiary.webhooks("Mutating"), "no webhooks")
    for trial in trials:
        trial.conclude()
    return trials


def _outside_spared_namespaces(case):
    """Ostiary's webhooks are never sent the writes of kube-system."""
    return case._replace(seeds=json.loads(json.dumps(case.seeds).replace('"kube-system"', '"kube-public"')))
