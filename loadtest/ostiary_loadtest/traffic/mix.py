"""Seeded AdmissionReviews: Pod creations alone, or the mix of a large cluster."""

from random import Random

from msgspec import Struct

from ostiary.model.request import request_for
from ostiary.model.values import JsonObject
from ostiary_loadtest.traffic import manifests
from ostiary_loadtest.traffic.server_fields import as_admitted, random_uid

# Percent of the mix, by kind and operation.
CLUSTER_MIX = {
    ("Pod", "CREATE"): 55,
    ("Pod", "UPDATE"): 10,
    ("Pod", "DELETE"): 12,
    ("Deployment", "CREATE"): 2,
    ("Deployment", "UPDATE"): 5,
    ("ReplicaSet", "CREATE"): 2,
    ("StatefulSet", "UPDATE"): 1,
    ("DaemonSet", "UPDATE"): 1,
    ("Job", "CREATE"): 3,
    ("CronJob", "UPDATE"): 1,
    ("ConfigMap", "CREATE"): 2,
    ("ConfigMap", "UPDATE"): 4,
    ("ConfigMap", "DELETE"): 1,
    ("Service", "CREATE"): 1,
}
_MAKERS = {"Pod": manifests.pod, "ConfigMap": manifests.config_map, "Service": manifests.service}
_CONTROLLER = {
    "username": "system:serviceaccount:kube-system:replicaset-controller",
    "groups": ["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"],
}
DEPLOYER = {"username": "deployer", "groups": ["system:authenticated"]}


class Sample(Struct, frozen=True):
    """One review. `violation` names the control that its object breaks, if any."""

    review: JsonObject
    manifest: JsonObject  # as its author wrote it, fit to send to an API server
    violation: str = ""


def pod_samples(count: int, *, seed: int = 0, violating: float = 0.1) -> list[Sample]:
    """Distinct Pod creations."""
    return _samples({("Pod", "CREATE"): 1}, count, seed, violating)


def cluster_samples(count: int, *, seed: int = 0, violating: float = 0.1) -> list[Sample]:
    """The cluster mix. `violating` is a share of the writes that hold a Pod spec."""
    return _samples(CLUSTER_MIX, count, seed, violating)


def review_of(request: JsonObject) -> JsonObject:
    return {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}


def _samples(mix: dict[tuple[str, str], int], count: int, seed: int, violating: float) -> list[Sample]:
    random = Random(seed)
    samples = []
    writes = 0
    for kind, operation in random.choices(list(mix), list(mix.values()), k=count):
        manifest = _MAKERS[kind](random) if kind in _MAKERS else manifests.workload(random, kind)
        violation = ""
        if operation != "DELETE" and (spec := manifests.pod_spec_of(manifest)):
            writes += 1
            # Counted rather than drawn, so that a short run has the share too.
            if int(writes * violating) > int((writes - 1) * violating):
                violation = manifests.violate(random, spec)
        samples.append(Sample(_review(random, manifest, operation), manifest, violation))
    return samples


def _review(random: Random, manifest: JsonObject, operation: str) -> JsonObject:
    by_controller = manifest["kind"] in ("Pod", "ReplicaSet")
    subject = as_admitted(random, manifest, "kube-controller-manager" if by_controller else "kubectl")
    old = None
    if operation == "UPDATE":
        old, metadata = subject, subject["metadata"]
        annotations = metadata["annotations"] | {"example.com/revision": str(random.randint(2, 99))}
        subject = subject | {"metadata": metadata | {"annotations": annotations}}
    request = request_for(subject, operation, old_object=old, user=_CONTROLLER if by_controller else DEPLOYER)
    options = {"kind": f"{operation.title()}Options", "apiVersion": "meta.k8s.io/v1"}
    return review_of(request.raw | {"uid": random_uid(random), "options": options})
