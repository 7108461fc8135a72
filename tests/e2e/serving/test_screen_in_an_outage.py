"""With every gateway killed, the screen admits what complies, and nothing else gets in."""

import itertools
import random

import pytest

from ostiary_loadtest.traffic import manifests
from tests.support import pss_set
from tests.support.api_client import wait_for
from tests.support.cluster_cases import enforced, refusal

pytestmark = pytest.mark.cluster

CEL, CLASSIC = NAMESPACES = ("outage-cel", "outage-classic")


def both_forms():
    """Each in a namespace of its own, so that neither can cover for the other."""
    with_cel, classic = pss_set.cel_form(), pss_set.classic_form()
    for policy in with_cel:
        selector = {"matchLabels": {"kubernetes.io/metadata.name": CEL}}
        policy["spec"]["matchConstraints"]["namespaceSelector"] = selector
    for policy in classic:
        policy["spec"]["rules"][0]["match"]["any"][0]["resources"]["namespaces"] = [CLASSIC]
    return with_cel + classic


def workloads(violating):
    rng, bodies = random.Random(0), []
    for namespace, kind, _ in itertools.product(NAMESPACES, ("Pod", "Deployment"), range(10)):
        body = manifests.pod(rng) if kind == "Pod" else manifests.workload(rng, kind)
        body["metadata"]["namespace"] = namespace
        if violating:
            manifests.violate(rng, manifests.pod_spec_of(body))
        bodies.append(body)
    return bodies


def test_only_compliant_pods_and_deployments_are_admitted(ostiary, api):
    for name in NAMESPACES:
        api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        wait_for(lambda name=name: api.get("v1", "ServiceAccount", "default", name), "the default account")
    compliant, violating = workloads(violating=False), workloads(violating=True)
    with enforced(ostiary, *both_forms()):
        for body in violating:
            assert "denied the request" in refusal(api, body)
        replicas = list(ostiary.pods)
        for replica in replicas:
            replica.kill()
            ostiary.retire(replica)
        try:
            for body in violating:
                assert "failed calling webhook" in refusal(api, body)
            assert [refusal(api, body) for body in compliant] == [""] * len(compliant)
            deployment = api.create(compliant[-1])
            wait_for(lambda: api.list("v1", "Pod", CLASSIC), "the Deployment's Pods")
            api.delete("apps/v1", "Deployment", deployment["metadata"]["name"], CLASSIC)
        finally:
            for replica in [ostiary.start_gateway(wait=False) for _ in replicas]:
                ostiary.admit(replica)
    for name in NAMESPACES:
        api.delete("v1", "Namespace", name)
