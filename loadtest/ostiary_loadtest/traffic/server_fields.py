"""What the API server adds to a manifest before a webhook sees it, which is a good half of a review."""

import json
from random import Random
from uuid import UUID

from ostiary.model.values import Json, JsonObject
from ostiary_loadtest.traffic.manifests import random_name

_CREATED = "2025-01-01T00:00:00Z"
_LIST_KEYS = ("mountPath", "containerPort", "name")


def random_uid(random: Random) -> str:
    return str(UUID(int=random.getrandbits(128), version=4))


def as_admitted(random: Random, manifest: JsonObject, manager: str) -> JsonObject:
    """Add a UID and managedFields, and to a Pod its owner, token volume, tolerations and status."""
    owned = _field_set({key: value for key, value in manifest.items() if key not in ("apiVersion", "kind")})
    entry = {
        "manager": manager,
        "operation": "Update",
        "apiVersion": manifest["apiVersion"],
        "time": _CREATED,
    }
    metadata = manifest["metadata"] | {
        "uid": random_uid(random),
        "generation": 1,
        "creationTimestamp": _CREATED,
        "managedFields": [entry | {"fieldsType": "FieldsV1", "fieldsV1": owned}],
    }
    if manifest["kind"] != "Pod":
        return manifest | {"metadata": metadata}
    replica_set = metadata["name"].rpartition("-")[0]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": replica_set, "uid": random_uid(random)}
    metadata |= {"generateName": f"{replica_set}-", "ownerReferences": [owner | {"controller": True}]}
    status = {"phase": "Pending", "qosClass": "Burstable"}
    return manifest | {"metadata": metadata, "spec": _with_token(random, manifest["spec"]), "status": status}


def _with_token(random: Random, spec: JsonObject) -> JsonObject:
    name = f"kube-api-access-{random_name(random, 5)}"
    namespace = {"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]
    mount = {"name": name, "readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
    toleration = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    return spec | {
        "volumes": [*spec["volumes"], {"name": name, "projected": {"sources": sources, "defaultMode": 420}}],
        "containers": [
            each | {"volumeMounts": [*each["volumeMounts"], mount]} for each in spec["containers"]
        ],
        "serviceAccountName": "default",
        "tolerations": [
            toleration | {"key": f"node.kubernetes.io/{x}"} for x in ("not-ready", "unreachable")
        ],
        "priority": 0,
        "enableServiceLinks": True,
        "preemptionPolicy": "PreemptLowerPriority",
    }


def _field_set(value: Json) -> JsonObject:
    if isinstance(value, dict):
        return {f"f:{key}": _field_set(inner) for key, inner in value.items()}
    fields: JsonObject = {}
    for item in value if isinstance(value, list) else ():
        if key := isinstance(item, dict) and next((key for key in _LIST_KEYS if key in item), None):
            fields["k:" + json.dumps({key: item[key]}, separators=(",", ":"))] = {".": {}} | _field_set(item)
    return fields
