"""Workloads, and the objects that their controllers create."""

from tests.support.samples import NEEDS_TEAM, classic, thing, validating

HASH = "7d4b9c8f6"
VERSIONS = {"Pod": "v1", "ReplicationController": "v1", "Job": "batch/v1", "CronJob": "batch/v1"}
HAS_TEAM = "has(object.metadata.labels) && 'team' in object.metadata.labels"
NO_AUTOGEN = {"podControllers": {"controllers": ["none"]}}


def account_of(controller):
    return f"system:serviceaccount:kube-system:{controller}-controller"


def workload(kind, name, namespace="shop", image="app:1", **labels):
    spec = {"containers": [{"name": "app", "image": image}]}
    labels = {"app": name} | labels
    if kind == "Pod":
        return thing("v1", kind, name, namespace, labels, spec=spec)
    template = {"metadata": {"labels": labels}, "spec": spec}
    if kind in ("Job", "CronJob"):
        spec["restartPolicy"] = "Never"
        job = {"template": template}
        body = job if kind == "Job" else {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}
    else:
        selector = {"app": name} if kind == "ReplicationController" else {"matchLabels": {"app": name}}
        body = {"selector": selector, "template": template}
    return thing(VERSIONS.get(kind, "apps/v1"), kind, name, namespace, spec=body)


def owned(body, kind, name, uid="1"):
    owner = {"apiVersion": VERSIONS.get(kind, "apps/v1"), "kind": kind, "name": name, "uid": uid}
    return body | {"metadata": body["metadata"] | {"ownerReferences": [owner | {"controller": True}]}}


def pod_of(deployment, namespace="shop", suffix="x7k2p", uid="1", **fields):
    body = workload(
        "Pod", f"{deployment}-{HASH}-{suffix}", namespace, **{"pod-template-hash": HASH}, **fields
    )
    return owned(body, "ReplicaSet", f"{deployment}-{HASH}", uid)


def needs_team(api, action="Deny", name="needs-team"):
    """One policy, in the classic API or in the CEL one."""
    if api == "cel":
        return validating(name, HAS_TEAM, validationActions=[action])
    (rule,) = NEEDS_TEAM["spec"]["rules"]
    return classic(name, rule, validationFailureAction="Enforce" if action == "Deny" else action)
