"""Makes the object that a workload's controller would create, as Kubernetes 1.34 sends it to a webhook."""

from contextlib import suppress

from ostiary.model.lookups import Facts, ListObjects, LookupFailed, Question
from ostiary.model.values import Json, JsonObject, dig, objects_in
from ostiary.model.workloads import HASH_LABEL, Workload, as_workload

# These stand for what a controller makes up.
_HASH, _MINUTES, _RANDOM, _UID = "5d78c9869d", "29500000", "x7k2p", "00000000-0000-0000-0000-000000000000"
_TOKEN = f"kube-api-access-{_RANDOM}"
_TOKEN_MOUNT = {
    "name": _TOKEN,
    "readOnly": True,
    "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount",
}
_TOKEN_VOLUME = {"name": _TOKEN, "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
_TOLERATIONS = [
    {
        "key": f"node.kubernetes.io/{taint}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for taint in ("not-ready", "unreachable")
]


def child_of(parent: Json, facts: Facts) -> JsonObject | None:
    """None for an object that creates nothing."""
    owner = as_workload(parent)
    if not owner.descendants:
        return None
    spec, name = _map(parent, "spec"), owner.name.removesuffix("*")
    template = _map(spec, "jobTemplate" if owner.kind == "CronJob" else "template")
    if not template:
        return None
    metadata: JsonObject = {
        key: found for key in ("labels", "annotations") if (found := _map(template, "metadata", key))
    }
    body = _map(template, "spec")
    match owner.kind:
        case "Deployment":
            metadata = _labelled(metadata, {HASH_LABEL: _HASH})
            body = {key: spec[key] for key in ("replicas", "selector") if key in spec}
            body["template"] = template | {"metadata": metadata}
            metadata = {"name": f"{name}-{_HASH}", "labels": metadata["labels"]}
            metadata["annotations"] = _map(parent, "metadata", "annotations")
        case "CronJob":
            metadata["name"] = f"{name}-{_MINUTES}"
        case "StatefulSet":
            metadata["name"] = f"{name}-0"
            metadata = _labelled(metadata, {"statefulset.kubernetes.io/pod-name": f"{name}-0"})
            body = body | _with_claims(body, spec, f"{name}-0")
        case _:
            metadata |= {"generateName": f"{name}-", "name": f"{name}-{_RANDOM}"}
            if owner.kind == "Job":
                metadata = _labelled(metadata, {"job-name": name, "batch.kubernetes.io/job-name": name})
    group, kind = owner.descendants[0]
    metadata |= {"namespace": owner.namespace, "ownerReferences": [_reference(owner, parent)]}
    body = _as_admitted(body, owner.namespace, facts) if kind == "Pod" else body
    return {"apiVersion": f"{group}/v1".lstrip("/"), "kind": kind, "metadata": metadata, "spec": body}


def _reference(owner: Workload, parent: JsonObject) -> JsonObject:
    named = {"apiVersion": parent["apiVersion"], "kind": owner.kind, "name": owner.name}
    uid = dig(parent, "metadata", "uid") or _UID
    return named | {"uid": uid, "controller": True, "blockOwnerDeletion": True}


def _labelled(metadata: JsonObject, labels: dict[str, str]) -> JsonObject:
    return metadata | {"labels": _map(metadata, "labels") | labels}


def _with_claims(pod: JsonObject, stateful_set: JsonObject, name: str) -> JsonObject:
    claims = [dig(each, "metadata", "name") for each in objects_in(stateful_set.get("volumeClaimTemplates"))]
    volumes = [{"name": each, "persistentVolumeClaim": {"claimName": f"{each}-{name}"}} for each in claims]
    return {"hostname": name} | ({"volumes": [*volumes, *objects_in(pod.get("volumes"))]} if volumes else {})


def _as_admitted(spec: JsonObject, namespace: str, facts: Facts) -> JsonObject:
    """With what the API server and its own admission plugins add to a Pod, and not to a template."""
    spec = {"serviceAccountName": "default", "enableServiceLinks": True, "priority": 0} | spec
    tolerations = objects_in(spec.get("tolerations"))
    tolerated = {each.get("key") for each in tolerations if isinstance(each.get("key"), str)}
    spec["tolerations"] = [*tolerations, *(each for each in _TOLERATIONS if each["key"] not in tolerated)]
    has_token = spec.get("automountServiceAccountToken") is not False
    if has_token:
        spec["volumes"] = [*objects_in(spec.get("volumes")), _TOKEN_VOLUME]
    defaults = _container_defaults(namespace, facts)
    for key in spec.keys() & {"containers", "initContainers"}:
        spec[key] = [_container(each, defaults, has_token) for each in objects_in(spec[key])]
    return spec


def _container(container: JsonObject, defaults: JsonObject, has_token: bool) -> JsonObject:
    own = _map(container, "resources")
    limits = _map(defaults, "default") | _map(own, "limits")
    requests = _map(defaults, "defaultRequest") | _map(own, "limits") | _map(own, "requests")
    filled = {key: value for key, value in (("limits", limits), ("requests", requests)) if value}
    mounts = {"volumeMounts": [*objects_in(container.get("volumeMounts")), _TOKEN_MOUNT]} if has_token else {}
    return container | {"resources": own | filled} | mounts


def _container_defaults(namespace: str, facts: Facts) -> JsonObject:
    with suppress(LookupFailed):
        for limit_range in facts.answer(Question(ListObjects("v1", "LimitRange", namespace))):
            for limit in objects_in(dig(limit_range, "spec", "limits")):
                if limit.get("type") == "Container":
                    return limit
    return {}


def _map(value: Json, *path: str) -> JsonObject:
    """A manifest may hold anything."""
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}
