"""The PSS set through Ostiary against the same checks as native policies, by the API server's own metrics.

Each contender judges the same dry-run Pods, one at a time, and exists only during its own turn. Its time is
the growth of its admission plugins' `_sum`, which covers match conditions and every webhook that is called.
`python -m benchmarks.apiserver ROUNDS [CONTENDER...]` is a shorter run.
"""

import base64
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple

from benchmarks.harness import Figure, Report, interleave
from benchmarks.noop_webhook import noop_webhook
from ostiary.model.values import JsonObject
from ostiary_loadtest.traffic.mix import Sample, pod_samples
from tests.support import pss_set
from tests.support.api_client import ApiClient, wait_for
from tests.support.certificates import Authority
from tests.support.cluster_cases import enforced
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation

WARM_UP, ROUNDS = 20, 5
MIXED, COMPLIANT, VIOLATING = "a tenth of the Pods violate", "compliant Pods", "violating Pods"
NAMESPACE = "bench"
ADMISSION = "admissionregistration.k8s.io/v1"
NATIVE = "ValidatingAdmissionPolicy"
WEBHOOKS = ("ValidatingAdmissionWebhook", "MutatingAdmissionWebhook")
CONDITIONS = "match conditions"
_PLUGIN_SUM = re.compile(
    r'^apiserver_admission_controller_admission_duration_seconds_sum\{name="(\w+)",operation="CREATE".*\} (\S+)$',
    re.MULTILINE,
)
_CONDITION_SUM = re.compile(
    r'^apiserver_admission_match_condition_evaluation_seconds_sum\{kind="webhook".*"CREATE".*\} (\S+)$',
    re.MULTILINE,
)

InForce = Callable[[], AbstractContextManager[object]]


class Contender(NamedTuple):
    label: str
    in_force: InForce
    plugins: tuple[str, ...] = WEBHOOKS
    denies: bool = True
    mixes: tuple[str, ...] = (MIXED, COMPLIANT, VIOLATING)


def run(report: Report, rounds: int = ROUNDS, only: Collection[str] = ()) -> None:
    mixes = {
        MIXED: pod_samples(150),
        COMPLIANT: pod_samples(100, seed=1, violating=0),
        VIOLATING: pod_samples(50, seed=2, violating=1),
    }
    with (
        ControlPlane(frugal=False) as plane,
        Installation(plane, controller=True, namespace="ostiary", values={}) as ostiary,
        _noop_webhook(plane) as no_op,
    ):
        api = plane.api
        api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        wait_for(lambda: api.get("v1", "ServiceAccount", "default", NAMESPACE), "the default account")
        contenders = _contenders(ostiary, no_op, mixes[COMPLIANT][0])
        contenders = {name: each for name, each in contenders.items() if name in only or not only}
        spent: dict[tuple[str, str], list[Counter[str]]] = {}

        def turn(name: str) -> float:
            contender = contenders[name]
            with contender.in_force():
                _send(api, contender, mixes[MIXED][:WARM_UP] + mixes[VIOLATING][:WARM_UP])
                for mix in contender.mixes:
                    spent.setdefault((name, mix), []).append(_milliseconds_each(api, contender, mixes[mix]))
            return 0

        interleave({name: partial(turn, name) for name in contenders}, rounds)
    for mix in mixes:
        report.section(f"Admission time per Pod in kube-apiserver, on the PSS set: {mix}")
        taken = {name: spent[name, mix] for name in contenders if mix in contenders[name].mixes}
        times = {
            name: Figure([sum(each[plugin] for plugin in contenders[name].plugins) for each in turns])
            for name, turns in taken.items()
        }
        for name, time in times.items():
            report.figure(contenders[name].label, time, "ms")
        _compare(report, mix, times)
        if mix == COMPLIANT and "screened" in times:
            share = Figure([each[CONDITIONS] for each in taken["screened"]]) / times["screened"]
            report.figure("the share of Ostiary's time that is match conditions", share)
            report.check("the plugin's time includes them", 0 < min(share.rounds) <= max(share.rounds) < 1)


def _contenders(ostiary: Installation, no_op: InForce, probe: Sample) -> dict[str, Contender]:
    policies = pss_set.cel_form()
    specs = [
        {key: value for key, value in policy["spec"].items() if key != "validationActions"}
        for policy in policies
    ]
    merged = specs[0] | {
        key: [item for spec in specs for item in spec.get(key, ())] for key in ("variables", "validations")
    }
    native, ours = partial(_native_policies, ostiary.plane.api), partial(enforced, ostiary)
    with_cel, without_cel = pss_set.catalogue_forms()
    return {
        "native": Contender("16 native policies", partial(native, specs, probe), (NATIVE,)),
        "merged": Contender("one merged native policy", partial(native, [merged], probe), (NATIVE,)),
        "screened": Contender("Ostiary", partial(ours, *policies)),
        "classic": Contender("Ostiary, classic form", partial(ours, *pss_set.classic_form())),
        "unscreened": Contender("Ostiary without the screen", partial(_unscreened, ostiary, policies)),
        "no-op": Contender("the no-op webhook", no_op, denies=False, mixes=(MIXED,)),
        # The two forms differ about some of the violating Pods.
        "catalogue-cel": Contender(
            "Ostiary, the catalogue's Pod Security policies with CEL",
            partial(ours, *with_cel),
            mixes=(COMPLIANT,),
        ),
        "catalogue-classic": Contender(
            "Ostiary, the catalogue's in classic form", partial(ours, *without_cel), mixes=(COMPLIANT,)
        ),
    }


def _compare(report: Report, mix: str, times: dict[str, Figure]) -> None:
    ratios: list[tuple[str, str, str, str, dict[str, float]]] = [
        ("16 native policies / Ostiary", "native", "screened", MIXED, {"at_least": 6}),
        ("Ostiary / one merged native policy", "screened", "merged", MIXED, {"at_most": 1.3}),
        ("classic form / CEL form", "classic", "screened", MIXED, {"at_most": 1.5}),
        ("the catalogue's classic form / its CEL form", "catalogue-classic", "catalogue-cel", "", {}),
        ("with the screen / without", "screened", "unscreened", VIOLATING, {"at_most": 1.5}),
        ("without the screen / 16 native policies", "unscreened", "native", MIXED, {"at_most": 1 / 3}),
        ("without the screen / the no-op webhook", "unscreened", "no-op", "", {}),
    ]
    for label, above, below, target_mix, target in ratios:
        if above in times and below in times:
            report.figure(label, times[above] / times[below], **(target if mix == target_mix else {}))


def _milliseconds_each(api: ApiClient, contender: Contender, samples: list[Sample]) -> Counter[str]:
    before = _seconds_spent(api)
    _send(api, contender, samples)
    grown = _seconds_spent(api) - before
    return Counter({name: seconds / len(samples) * 1000 for name, seconds in grown.items()})


def _send(api: ApiClient, contender: Contender, samples: list[Sample]) -> None:
    for sample in samples:
        if sample.violation and contender.mixes == (COMPLIANT,):
            continue
        refusal = _refusal(api, sample.manifest)
        due = bool(sample.violation) and contender.denies
        if ("denied" in refusal) != due or (refusal and not due):
            raise AssertionError(f"{contender.label}: {sample.violation or 'a clean Pod'}: {refusal!r}")


def _refusal(api: ApiClient, pod: JsonObject) -> str:
    body = pod | {"metadata": pod["metadata"] | {"namespace": NAMESPACE}}
    status, _, content = api.raw("POST", f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All", body)
    return "" if status == 201 else str(json.loads(content)["message"])


def _seconds_spent(api: ApiClient) -> Counter[str]:
    """By admission plugin, and on webhooks' match conditions."""
    metrics = api.raw("GET", "/metrics")[2].decode()
    spent = Counter({CONDITIONS: sum(map(float, _CONDITION_SUM.findall(metrics)))})
    for plugin, seconds in _PLUGIN_SUM.findall(metrics):
        spent[plugin] += float(seconds)
    return spent


@contextmanager
def _unscreened(ostiary: Installation, policies: list[JsonObject]) -> Iterator[None]:
    with ostiary.without_screen(), enforced(ostiary, *policies):
        if any(webhook.get("matchConditions") for webhook in ostiary.webhooks()):
            raise AssertionError("the screen is still on")
        yield


@contextmanager
def _native_policies(api: ApiClient, specs: list[JsonObject], probe: Sample) -> Iterator[None]:
    def add(name: str, spec: JsonObject) -> None:
        identity = {"apiVersion": ADMISSION, "metadata": {"name": name}}
        api.create(identity | {"kind": NATIVE, "spec": spec})
        binding = {"policyName": name, "validationActions": ["Deny"]}
        api.create(identity | {"kind": f"{NATIVE}Binding", "spec": binding})

    def remove(name: str) -> None:
        api.delete(ADMISSION, f"{NATIVE}Binding", name)
        api.delete(ADMISSION, NATIVE, name)

    def settle() -> None:
        """Once a last policy that denies everything has come and gone, all earlier changes are in force."""
        add(
            "last",
            {"matchConstraints": specs[0]["matchConstraints"], "validations": [{"expression": "false"}]},
        )
        wait_for(lambda: "'last'" in _refusal(api, probe.manifest), "the native policies")
        remove("last")
        wait_for(lambda: not _refusal(api, probe.manifest), "the last policy to go")

    names = [f"native-{number}" for number in range(len(specs))]
    for name, spec in zip(names, specs, strict=True):
        add(name, spec)
    settle()
    yield
    for name in names:
        remove(name)
    settle()


@contextmanager
def _noop_webhook(plane: ControlPlane) -> Iterator[InForce]:
    authority = Authority()
    folder = authority.write(plane.directory / "no-op")
    with noop_webhook(folder / "tls.crt", folder / "tls.key") as port:
        bundle = base64.b64encode(authority.pem.encode()).decode()
        webhook = {
            "name": "no-op.ostiary.svc",
            "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": bundle},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        yield partial(_registered, plane.api, webhook)


@contextmanager
def _registered(api: ApiClient, webhook: JsonObject) -> Iterator[None]:
    identity = {"apiVersion": ADMISSION, "kind": "ValidatingWebhookConfiguration"}
    api.create(identity | {"metadata": {"name": "no-op"}, "webhooks": [webhook]})
    yield
    api.delete(ADMISSION, identity["kind"], "no-op")


if __name__ == "__main__":
    run(Report(), int(sys.argv[1]), sys.argv[2:])
